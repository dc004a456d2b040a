import subprocess,json,os
open("cg.ini","w").write("""[a]
op=generate
rows=16384
columns=16384
pattern=normal
[b]
op=generate
rows=16384
columns=1
[x]
formula=0*b
[r]
formula=b
[p]
formula=b
[rr]
formula=sum(b*b)
[repeat t]
times=100
carry=x<-x1,r<-r1,p<-p1,rr<-rr1
[ap]
op=matmul
a=a
b=p
[al]
formula=rr/sum(p*ap)
[x1]
formula=x+al*p
[r1]
formula=r-al*ap
[rr1]
formula=sum(r1*r1)
[p1]
formula=r1+rr1/rr*p
[end t]
""")
for f in ([],[],["--set","t.times=1"],["--set","t.times=300"]):
    r=json.loads(subprocess.run(["gpubatch","-q","--report=-",*f,"cg.ini"],capture_output=True,text=True).stdout)
    s=[x["seconds"] for x in r["steps"][6:]]
    print(f,"%.3f ms"%(1e3*(r["loops"][0]["seconds"]-sum(x["compile"] for x in s))),["%.2f"%(1e3*x["compute"]) for x in s])
os.system("which nsys && nsys profile -o /tmp/cg --stats=true -t cuda gpubatch -q cg.ini 2>&1 | grep -A12 -E 'cuda_gpu_kern_sum|cuda_api_sum' | cut -c1-170")
