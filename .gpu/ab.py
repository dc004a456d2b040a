import subprocess,re,glob
for j in ("g","g2"):
  r={}
  for i in range(7):
    for v in sorted(glob.glob("v_*")):
        r.setdefault(v,[]).append(float(re.search(r"rounds in (\S+)",subprocess.getoutput(f"./{v} --backend=cpu --threads=1 {j}.ini"))[1]))
  print(j,{v:(min(x),sorted(x)[3]) for v,x in r.items()})
