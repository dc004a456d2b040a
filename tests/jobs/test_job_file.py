import pytest
from checks import assert_same_bits

CLEAN = """[ramp]
op = generate
rows = 4
columns = 5
pattern = ramp

[soft]
op = stencil
input = ramp
weights = 1 2 1 | 2 4 2 | 1 2 1
output = out.h5
"""

SPELLINGS = {
    "bom": b"\xef\xbb\xbf" + CLEAN.encode(),
    "utf16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf16_big_endian": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "colons_and_tabs": CLEAN.replace(" = ", ":\t"),
    "indented": "".join(f"    {line}\n" for line in CLEAN.splitlines()),
    "letter_case": CLEAN.upper().replace("OUT.H5", "out.h5:/soft").replace("[RAMP]", "[ Ramp ]"),
    "quotes": CLEAN.replace("out.h5", '"out.h5"').replace("= ramp", "= 'ramp'"),
    "no_last_newline": CLEAN.rstrip(),
    "comments": "; first\n# second\n" + CLEAN.replace("\n", "  # it's = a remark\n"),
    "long_lines": "#" + "x = 1 " * 50_000 + "\n" + CLEAN.replace("rows =", "rows =" + " " * 100_000),
    "continued": CLEAN.replace(" | ", "\n  # between\n    "),
    "empty_job_section": "[job]\n" + CLEAN,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_same_result(gpubatch, spelling):
    gpubatch.run(CLEAN, backend="cpu")
    want = gpubatch.load()["soft"]
    (gpubatch.folder / "out.h5").unlink()
    gpubatch.run(SPELLINGS[spelling], backend="cpu")
    assert_same_bits(gpubatch.load()["soft"], want)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("weights", "weigths", "job.ini:10: unknown key 'weigths' in [soft]; did you mean 'weights'?"),
        ("rows = 4", "rows = 4\nsize = 3", "job.ini:4: unknown key 'size' in [ramp]"),
        (
            "rows = 4",
            "rows = 4\nROWS = 4",
            "job.ini:4: the key 'ROWS' is repeated in [ramp]; it first stands at job.ini:3",
        ),
        ("[soft]", "[RAMP]", "job.ini:7: the section [RAMP] is repeated"),
        ("[soft]", "[2nd]", "job.ini:7: [2nd] is not a step name"),
        ("[soft]", "[soft", "job.ini:7: write a section as [name]"),
        ("[soft]", "[empty]\n[soft]", "job.ini:7: [empty] needs the key 'op'"),
        ("[ramp]", "My job\n[ramp]", "job.ini:1: 'My job' stands above the first [section]; if it is a title"),
        ("[ramp]", "[job]\nthread = 2\n[ramp]", "job.ini:2: unknown key 'thread' in [job]; did you mean 'threads'?"),
        ("rows = 4\n", "", "job.ini:1: [ramp] needs the key 'rows'"),
        ("rows = 4", "rows 4", "job.ini:3: expected 'key = value'"),
        ("rows = 4", "rows =", "job.ini:3: 'rows' has no value"),
        ("rows = 4", "rows = 4.5", "job.ini:3: rows in [ramp] must be a whole number"),
        ("rows = 4", "rows = -4", "job.ini:3: rows in [ramp] must be a whole number from 1"),
        ("rows = 4", "rows = 99999999999999999999", "job.ini:3: rows in [ramp] must be a whole number"),
        ("4\ncolumns = 5", "1e14\ncolumns = 1e14", "job.ini:1: [ramp] would be"),
        ("rows = 4", "rows = ${NOT_SET}", "job.ini:3: the variable NOT_SET is not set"),
        ("rows = 4", "rows = ${N", "job.ini:3: write a variable as"),
        ("= stencil", "= stencl", "job.ini:8: unknown op 'stencl' in [soft]; did you mean 'stencil'?"),
        ("pattern = ramp", "pattern = norml", "did you mean 'normal'?"),
        (
            "input = ramp",
            "input = rmap",
            "job.ini:9: 'rmap' in [soft] is neither an earlier step nor a file; did you mean",
        ),
        ("input = ramp", "input = soft", "job.ini:9: [soft] reads [soft], which has not run by then"),
        ("input = ramp", "input = none.h5:/a", "job.ini:9: cannot open none.h5: No such file"),
        ("input = ramp", "input = job.ini", "job.ini is not PNG, HDF5, netCDF, NPY, TIFF, FITS or JPEG"),
        ("| 1 2 1", "| 1 2", "job.ini:10: row 3 of weights in [soft] has 2 numbers, and the first has 3"),
        ("2 4 2", "2 four 2", "holds 'four', which is not a finite number"),
        ("2 4 2", "2 0,5 2", "write decimals with a point"),
        ("output", "divisor = 1,5\noutput", "write decimals with a point"),
        ("output", "divisor = 0\noutput", "must be finite and not 0"),
        ("output", "boundary = wrap, edge\noutput", "must be reflect, mirror, nearest, wrap, constant or keep"),
        ("out.h5", "\u201cout.h5\u201d", "job.ini:11: the value has curly quotes"),
        ("out.h5", '"out.h5', 'the quote " is never closed'),
        ("out.h5", "out.txt", "job.ini:11: the output 'out.txt' must end in"),
        ("out.h5", "out.png", "out.png cannot hold [soft], which is float32; set dtype"),
        ("out.h5", "out.h5, ./out.h5:soft", "which [soft] writes too"),
        ("out.h5", "out.h5, out.h5:/soft/inner", "would be the other's group"),
        ("out.h5", "job.ini/out.h5", "Not a directory"),
        (CLEAN, "# nothing\n", "job.ini: the job has no steps"),
        (CLEAN, "\0\1\2", "job.ini: is not a text file"),
    ],
)
def test_mistakes_are_refused_with_their_line(gpubatch, old, new, message):
    assert message in gpubatch.refuse(CLEAN.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_paths_with_spaces_and_accents(gpubatch, encoding):
    gpubatch.save("mes données.h5", **{"été 1": [1.5, 2]})
    job = "[c]\nop = copy\ninput = mes données.h5:/été 1\noutput = my results/größe.h5\n"
    gpubatch.run(job.encode(encoding), backend="cpu")
    assert gpubatch.load("my results/größe.h5")["c"].tolist() == [1.5, 2]


def test_paths_from_windows_name_their_fault(gpubatch):
    assert "save the job as UTF-8" in gpubatch.refuse("[c]\nop = copy\ninput = données.h5".encode("cp1252"))
    assert "write folders with /" in gpubatch.refuse("[c]\nop = copy\ninput = data\\a.png")


def test_a_refusal_is_printed_once(gpubatch):
    message = gpubatch.refuse(CLEAN.replace("weights", "weight"), ranks=4)
    assert message == "gpubatch: job.ini:10: unknown key 'weight' in [soft]; did you mean 'weights'?"


def test_variables(gpubatch):
    name = "a, b ; ${ROWS} 'é' $(false).h5"
    job = CLEAN.replace("rows = 4", "rows = ${ROWS}").replace("columns = 5", "columns = ${UNSET:-3}")
    job = job.replace("out.h5", '${NAME}, ${JOB_DIR}/beside.h5, ~/home.h5, "x, #y.h5", it\'s.h5')
    gpubatch.run(job, ranks=2, env={"ROWS": "6", "NAME": name, "HOME": str(gpubatch.folder / "home")})
    for path in (name, "beside.h5", "home/home.h5", "x, #y.h5", "it's.h5"):
        assert gpubatch.load(path)["soft"].shape == (6, 3)


def test_set_wins_over_the_file(gpubatch):
    job = "[job]\nthreads = 3\nreport = other.json\n" + CLEAN.replace("rows = 4", "rows = ${NOT_SET}")
    gpubatch.run(job, "--set", "Ramp.rows=2", "--set=soft.dtype=int16", "--threads=1", "--report", "report.json")
    result = gpubatch.load()["soft"]
    assert (result.shape, result.dtype, gpubatch.report()["threads"]) == ((2, 5), "int16", 1)
    assert "--set rump.rows: the job has no step [rump]; did you mean 'ramp'?" in gpubatch.refuse(
        CLEAN, "--set=rump.rows=2"
    )
    assert "--set ramp.rows: rows in [ramp] must be" in gpubatch.refuse(CLEAN, "--set=ramp.rows=many")


def test_idle_steps_and_keys_are_pointed_out(gpubatch):
    run = gpubatch.run(CLEAN.replace("output = out.h5", "fill = 3"), "--quiet", ranks=2)
    assert run.out == ""
    assert run.err.splitlines() == [
        "gpubatch: warning: job.ini:11: fill in [soft] has no effect; it applies to boundary = constant",
        "gpubatch: warning: job.ini:7: [soft] is neither used nor written; give it an output",
    ]
