#include "run/checkpoint/state.h"

#include "run/stamp.h"

#include <jansson.h>
#include <stdlib.h>

static json_t *pack_outcome(const Outcome *outcome)
{
    Label value = {""}; /* JSON has no NaN or Inf */
    text_append(value.text, sizeof value.text, "%a", outcome->value);
    return json_pack(
        "{ss? ss? ss? sb sI sb sb so sI sb ss*}", "method", outcome->method, "kernel", outcome->kernel, "reason",
        outcome->reason, "verified", outcome->verified, "iterations", (json_int_t)outcome->iterations, "checked",
        outcome->has_change, "unconverged", outcome->unconverged, "last_change",
        isfinite(outcome->last_change) ? json_real(outcome->last_change) : json_null(), "clipped",
        (json_int_t)outcome->clipped, "until", outcome->has_until, "value", outcome->has_value ? value.text : NULL);
}

const char *state_write(const Plan *plan, Position position, const Outcome *outcomes, Arena *arena)
{
    json_t *inputs = json_array(), *further = json_array(), *steps = json_array(), *body = json_array();
    const Loop *loop = position.partial.done > 0 ? plan->steps[position.step].loop : NULL;
    int failed = 0;
    for (int i = 0; i < plan->source_count; i++) {
        failed |= json_array_append_new(inputs, json_string(plan->source_stamps[i].datasets.text));
        failed |= json_array_append_new(further, json_string(plan->source_stamps[i].further.text));
    }
    for (int i = 0; i < position.step; i++)
        failed |= json_array_append_new(steps, pack_outcome(&outcomes[i]));
    for (int i = position.step; loop && i < loop->step; i++)
        failed |= json_array_append_new(body, pack_outcome(&plan->steps[i].outcome));
    json_t *root =
        json_pack("{ss so so so so sI sI si}", "job", stamp_of_text(plan->outputs.record.job).text, "inputs", inputs,
                  "further", further, "steps", steps, "body", body, "done", (json_int_t)position.partial.done, "scheme",
                  (json_int_t)position.partial.scheme, "stalls", position.stalls);
    char *text = failed ? NULL : json_dumps(root, JSON_COMPACT);
    json_decref(root);
    if (!text)
        error_set(arena->error, STATUS_FAILED, "out of host memory");
    const char *kept = text ? arena_text(arena, text, strlen(text)) : NULL;
    free(text);
    return error_ok(arena->error) ? kept : NULL;
}

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool input_is_as_it_was(const Plan *plan, int i, const json_t *root, const struct stat *file)
{
    const SourceStamp *stamp = &plan->source_stamps[i];
    const json_t *further = json_object_get(root, "further");
    return is_text(json_array_get(json_object_get(root, "inputs"), i), stamp->datasets.text) &&
           (further ? is_text(json_array_get(further, i), stamp->further.text)
                    : !stamp_misses_change(plan->sources[i], file));
}

const char *state_objection(const Plan *plan, const char *text, const struct stat *file)
{
    json_t *root = json_loads(text, 0, NULL), *inputs = json_object_get(root, "inputs");
    const char *objection = NULL;
    if (!json_is_array(inputs))
        objection = "is damaged";
    else if (!is_text(json_object_get(root, "job"), stamp_of_text(plan->outputs.record.job).text))
        objection = "was made by a different job";
    for (int i = 0; i < plan->source_count && !objection; i++)
        if (!input_is_as_it_was(plan, i, root, file))
            objection = arena_format(plan->arena, "was made before the input %s changed", plan->sources[i]->label);
    json_decref(root);
    return objection;
}

const PlannedStep *state_find_corrected(const Plan *plan, const char *text)
{
    json_t *root = json_loads(text, 0, NULL);
    int64_t begun = (int64_t)json_array_size(json_object_get(root, "steps")) +
                    (json_integer_value(json_object_get(root, "done")) > 0);
    bool of_first_release = !json_object_get(root, "further");
    json_decref(root);
    for (int i = 0; i < least(begun, plan->step_count) && of_first_release; i++)
        if (plan->steps[i].corrected)
            return &plan->steps[i];
    return NULL;
}

static const char *keep_text(const json_t *object, const char *key, Arena *arena)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? arena_format(arena, "%s", text) : NULL;
}

static bool unpack_outcome(json_t *object, Outcome *outcome, Arena *arena)
{
    int verified = 0, checked = 0, unconverged = 0;
    json_int_t iterations = 0, clipped = 0;
    json_t *change = NULL;
    const char *value = json_string_value(json_object_get(object, "value"));
    if (json_unpack(object, "{sb sI sb sb so sI}", "verified", &verified, "iterations", &iterations, "checked",
                    &checked, "unconverged", &unconverged, "last_change", &change, "clipped", &clipped) != 0)
        return false;
    *outcome = (Outcome){.method = keep_text(object, "method", arena),
                         .kernel = keep_text(object, "kernel", arena),
                         .reason = keep_text(object, "reason", arena),
                         .verified = verified,
                         .resumed = true,
                         .iterations = iterations,
                         .has_change = checked,
                         .has_until = json_is_true(json_object_get(object, "until")),
                         .unconverged = unconverged,
                         .last_change = json_is_number(change) ? json_number_value(change) : INFINITY,
                         .clipped = clipped,
                         .has_value = value != NULL,
                         .value = value ? strtod(value, NULL) : 0};
    return true;
}

bool state_read(const Plan *plan, const char *text, Position *position, Outcome *outcomes)
{
    json_t *root = json_loads(text, 0, NULL), *steps = NULL;
    json_int_t done = 0, scheme = 0;
    int stalls = 0;
    bool good = json_unpack(root, "{so sI sI s?i}", "steps", &steps, "done", &done, "scheme", &scheme, "stalls",
                            &stalls) == 0 &&
                done >= 0 && json_array_size(steps) + (done > 0) <= (size_t)plan->step_count;
    *position = (Position){
        .step = (int)json_array_size(steps), .partial = {done, scheme}, .stalls = (int)clamp(stalls, 0, INT16_MAX)};
    for (int i = 0; good && i < position->step; i++)
        good = unpack_outcome(json_array_get(steps, i), &outcomes[i], plan->arena);
    const json_t *body = json_object_get(root, "body");
    for (int i = 0; good && (size_t)i < json_array_size(body); i++)
        good = position->step + i < plan->step_count &&
               unpack_outcome(json_array_get(body, i), &outcomes[position->step + i], plan->arena);
    json_decref(root);
    return good;
}
