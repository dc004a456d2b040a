"""The manual, the man page and the completion, held to the program. Its help prints its own tables of keys."""

import re
import shutil
import subprocess
from typing import NamedTuple

import pytest
from driver import PROGRAM, ROOT, Driver

PAGES = [ROOT / "README.md", *sorted((ROOT / "doc").glob("*.md"))]
# The pages with tables of keys. "Every step" comes first, since it holds for the filters too.
REFERENCE = [ROOT / f"doc/{name}.md" for name in ("ops", "filters", "formulas", "running")]
MAN_PAGE = (ROOT / "doc/gpubatch.1").read_text()
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


class Key(NamedTuple):
    default: str | None  # or "required"
    words: frozenset  # if only some are allowed, other than yes and no


def key(default, words):
    return Key(default, frozenset(words) - {"yes", "no"})


def keys_in_help(text):
    keys = {}
    for entry in re.findall(r"^  \S.*(?:\n   .*)?", text, re.M):
        name, words = re.match(r"  -*([\w-]+)(?: ?= ?(\w+(?:\|\w+)+))?", entry).groups()
        remark = re.search(r"\((?:(required)|default (\S+))\)$", entry)
        keys[name.replace("-", "_")] = key(remark and (remark[1] or remark[2]), words.split("|") if words else [])
    return keys


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The keys of each op, of "Loops", of "Settings" and of "Flags"."""
    gpubatch = Driver(tmp_path_factory.mktemp("help"))
    ops, settings, flags = gpubatch.call("--help").out.split("\n\n")[2:5]
    pages = {op: gpubatch.call("--help", op).out.split("Example:")[0] for op in [*keys_in_help(ops), "repeat"]}
    pages["Loops"] = pages.pop("repeat")
    return {name: keys_in_help(text) for name, text in {**pages, "Settings": settings, "Flags": flags}.items()}


def with_shared_keys(sections):
    """From {heading: keys}, in a page's order, to the form of `tables`. "Every ..." holds for the ops below it."""
    shared, found = {}, {}
    for heading, keys in sections.items():
        if heading.startswith("Every "):
            shared |= keys
        elif heading in ("Loops", "Settings", "Flags"):
            found[heading] = keys
        elif heading.islower():
            found |= dict.fromkeys(heading.split(", "), shared | keys)
    return found


def assert_same_keys(got, want):
    assert got.keys() == want.keys()
    for name in want:
        assert got[name] == want[name], name


def parts(pattern, text):
    """{heading: what follows it}"""
    pieces = re.split(pattern, text, flags=re.M)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def markdown_parts(text):
    return parts(r"^#+ (.*)", CODE_BLOCK.sub("", text).replace("`, `", ", "))


def table_rows(text, first_column):
    """The cells of the tables whose header starts so."""
    bodies = re.findall(rf"^\| {first_column} \|.*\n.*\n((?:\|.*\n)+)", text, re.M)
    return [line[2:-2].split(" | ") for body in bodies for line in body.splitlines()]


def keys_in_reference(text):
    keys = {}
    for name, value, default, _ in table_rows(text, "Key"):
        literal = default.strip("`") if default.startswith("`") or default == "required" else None
        keys[name.strip("`")] = key(literal, re.findall(r"`(\w+)`", value))
    return keys | {re.match(r"`--(\w+)", flag)[1]: key(None, []) for flag, _ in table_rows(text, "Flag")}


def keys_in_man_page(text):
    keys = {}
    for entry in text.split("\n.SH")[0].split("\n.TP\n")[1:]:
        tag = re.sub(r'^\.\w+|[" ]|\\-\\-', "", entry.splitlines()[0]).replace("\\-", "_")
        name, words = re.match(r"(\w+)(?:=([a-z0-9]+(?:\|\w+)+))?", tag).groups()
        remark = re.search(r"^(?:Required|Default: (\S+))\.$", entry, re.M)
        keys[name] = key(remark and (remark[1] or "required"), words.split("|") if words else [])
    return keys


def test_the_reference_has_the_programs_keys(tables):
    assert {page for page in PAGES if keys_in_reference(page.read_text())} == set(REFERENCE)
    whole = "".join(page.read_text() for page in REFERENCE)
    sections = {heading.strip("`"): keys_in_reference(text) for heading, text in markdown_parts(whole).items()}
    assert_same_keys(with_shared_keys(sections), tables)


def test_the_man_page_has_the_programs_keys(tables):
    sections = {heading: keys_in_man_page(text) for heading, text in parts(r"^\.SS (.*)", MAN_PAGE).items()}
    assert_same_keys(with_shared_keys(sections), tables)


def test_help_has_the_keys_that_the_parser_takes(gpubatch, tables):
    unknown = "q" * 20
    ops = [name for name in tables if name.islower()]
    assert gpubatch.refuse({"s": {"op": unknown}}).split("the ops are ")[1].split(", ") == ops
    jobs = {op: {"s": {"op": op, unknown: 1}} for op in ops} | {"Settings": {"job": {unknown: 1}}}
    for name, job in jobs.items():
        assert gpubatch.refuse(job).split("it takes ")[1].split(", ") == list(tables[name])


def test_exit_statuses_agree(gpubatch):
    want = re.findall(r"\b(\d+) [a-z]", gpubatch.call("--help").out.split("Exit status:")[1])
    assert re.findall(r"^\.B (\d+)$", parts(r"^\.SH (.*)", MAN_PAGE)["EXIT STATUS"], re.M) == want
    assert [row[0] for row in table_rows((ROOT / "doc/limits.md").read_text(), "Status")] == want


def test_the_reference_has_the_reports_fields(gpubatch):
    job = {
        "a": {"op": "generate", "rows": 9, "columns": 9},
        "product": {"op": "matmul", "a": "a", "b": "a"},
        "smooth": {"op": "mean", "input": "product", "iterations": 2, "tolerance": 0, "output": "out.h5"},
        "repeat twice": {"times": 2},
        "total": {"formula": "sum(a)"},
        "end twice": {},
    }
    gpubatch.run(job, "--verify", "--report=report.json", status=4)
    report = gpubatch.report()
    page = (ROOT / "doc/report.md").read_text()
    of_steps = {"kernel"}.union(*report["steps"])  # only a GPU has one
    for header, fields in [
        ("Field", set(report)),
        ("Field of a step", of_steps),
        ("Field of a loop", set(report["loops"][0])),
    ]:
        assert {name for row in table_rows(page, header) for name in re.findall(r"\w+", row[0])} == fields


def printed_jobs():
    for page in PAGES:
        jobs = [text for language, text in CODE_BLOCK.findall(page.read_text()) if language == "ini"]
        yield from (pytest.param(job, id=f"{page.stem}-{i}") for i, job in enumerate(jobs, 1))
    yield pytest.param(re.search(r"^\.nf\n(\[.*?)^\.fi", MAN_PAGE, re.M | re.S)[1], id="man")


@pytest.mark.parametrize("job", list(printed_jobs()))
def test_a_printed_job_runs(gpubatch, job):
    for folder in ("data", "jobs"):
        shutil.copytree(ROOT / folder, gpubatch.folder / folder, copy_function=shutil.copyfile)
        (gpubatch.folder / folder).chmod(0o755)  # make distcheck takes the right to write from the source
    run = gpubatch.run(job)
    assert not re.search(r"warning: (job\.ini|\[)", run.err)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_source_paths_resolve(page):
    text = CODE_BLOCK.sub("", page.read_text())
    for link in re.findall(r'(?:\]\(|src=")([^)":]+)[)"]', text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for path in re.findall(r"`((?:src|cuda|tests|doc|jobs)/[\w./*]*)`", text):
        assert list(ROOT.glob(path)), path


def test_the_readme_lists_every_page():
    assert set(re.findall(r"^\| \[.*?\]\(doc/(.*?)\)", PAGES[0].read_text(), re.M)) == {p.name for p in PAGES[1:]}


def test_every_page_is_installed():
    listed = re.search(r"^dist_manual_DATA =((?:.*\\\n)*.*)", (ROOT / "Makefile.am").read_text(), re.M)[1]
    assert set(re.findall(r"doc/(\S+\.md)", listed)) == {page.name for page in PAGES[1:]}


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_the_man_page_formats_without_warnings():
    command = ["groff", "-man", "-ww", "-z", "-Tutf8"]
    assert not subprocess.run(command, input=MAN_PAGE, text=True, capture_output=True, check=True).stderr


def complete(gpubatch, *words):
    """The offers for the last word. Bash cuts a line at spaces and around "="."""
    script = """
        source "$1"; shift
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        $(complete -p gpubatch | cut -d " " -f 3) "$1"
        printf "%s\\n" "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", script, "bash", ROOT / "doc/gpubatch.bash", PROGRAM, *words]
    done = subprocess.run(command, cwd=gpubatch.folder, env=gpubatch.environment(), text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    return set(done.stdout.splitlines()) - {""}


def test_completion_offers_every_flag_and_op(gpubatch, tables):
    assert complete(gpubatch, "-") == {f"--{name}".replace("_", "-") for name in tables["Settings"] | tables["Flags"]}
    assert complete(gpubatch, "--help", "") == {name for name in tables if name.islower()}


@pytest.mark.parametrize(
    ("words", "offers"),
    [
        ([""], {"my job.ini", "folder"}),
        (["--dev"], {"--devices", "--device-memory"}),
        (["--backend", "c"], {"cpu", "cuda"}),
        (["--backend", "="], {"auto", "cpu", "cuda"}),
        (["--verify", "=", "n"], {"no"}),
        (["--verify", "m"], {"my job.ini"}),
        (["--threads", ""], set()),
        (["--scratch", ""], {"folder"}),
        (["--list", "m"], {"my job.ini", "my.h5"}),
        (["--set", "s.input", "=", "my."], {"my.h5"}),
    ],
)
def test_completion_of_values(gpubatch, words, offers):
    (gpubatch.folder / "folder").mkdir()
    for name in ("my job.ini", "my.h5"):
        (gpubatch.folder / name).touch()
    assert complete(gpubatch, *words) == offers
