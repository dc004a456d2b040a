import json, os, subprocess, sys, tempfile, statistics
from concurrent.futures import ThreadPoolExecutor
from jobs import job
def run(kind, r, c, times, b="wrap", dt="float32", ranks=1, flags=(), **env):
    with tempfile.NamedTemporaryFile("w") as f:
        f.write(job(kind, r, c, times, b, dt)); f.flush()
        p=subprocess.run((["mpirun","--allow-run-as-root","--oversubscribe","--bind-to","none","-np",str(ranks)] if ranks>1 else [])+["gpubatch","--backend=cuda","--report=-",*flags,f.name],env=os.environ|{"T_"+k:str(v) for k,v in env.items()},capture_output=True,text=True)
    if p.returncode: return p.stderr[-300:]
    rep=json.loads(p.stdout); comp=sum(s["seconds"]["compile"] for s in rep["steps"])
    if rep["loops"]:
        body=[s["seconds"] for s in rep["steps"] if s["name"] in "ab"]
        return "%.2f us (compute %.2f) compile %.2f"%(1e6*(rep["loops"][0]["seconds"]-sum(s["compile"] for s in body))/times, 1e6*sum(s["compute"] for s in body)/times, comp)
    return "%.2f us compile %.2f"%(1e6*statistics.median(s["seconds"]["compute"] for s in rep["steps"][3:])/times, comp)
def all(cases):
    warm={(a[0],a[3],*a[4:6],tuple((k,v) for k,v in e.items() if k not in("HEIGHT","ranks"))):0 for a,e in cases if "flags" not in e}
    with ThreadPoolExecutor(14) as pool: list(pool.map(lambda w: run(w[0],64,256,w[1],*w[2:-1],flags=["--compile=yes"],**dict(w[-1])), warm))
    for a,e in cases: print(*a, e, run(*a,**e), flush=True)
