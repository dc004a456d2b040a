/* Floats of one type as unsigned keys in the same order. Included once for each, with REAL, KEY and NAME defined. */

/* No number has the key 0, or this one, and both stand for NaN. */
static const KEY NAME(LAST_KEY) = ~(KEY)0, NAME(TOP_BIT) = ~(~(KEY)0 >> 1);

/* In place. With LAST_KEY as `reversal`, the greatest value gets the least key. */
static inline void NAME(make_keys)(void *line, int64_t count, KEY reversal, KEY of_nan)
{
    for (int64_t i = 0; i < count; i++) {
        REAL value;
        KEY bits;
        memcpy(&value, (REAL *)line + i, sizeof value);
        memcpy(&bits, &value, sizeof bits);
        bits = value != value ? of_nan : (bits & NAME(TOP_BIT) ? ~bits : bits | NAME(TOP_BIT)) ^ reversal;
        memcpy((KEY *)line + i, &bits, sizeof bits);
    }
}

static inline REAL NAME(value_of)(KEY key)
{
    REAL value;
    key = key & NAME(TOP_BIT) ? key ^ NAME(TOP_BIT) : ~key;
    memcpy(&value, &key, sizeof value);
    return value;
}

static inline void NAME(make_values)(void *line, int64_t count, KEY reversal)
{
    for (int64_t i = 0; i < count; i++) {
        KEY key;
        memcpy(&key, (KEY *)line + i, sizeof key);
        REAL value = NAME(value_of)(key ^ reversal);
        memcpy((REAL *)line + i, &value, sizeof value);
    }
}
