exec(open("cg.py").read().split("for f in")[0])
t=open("cg.ini").read()
open("mv.ini","w").write(t[:t.index("[al]")].replace("x<-x1,r<-r1,p<-p1,rr<-rr1","p<-ap")+"[end t]\n")
for j,s in (("cg",1e-4),("cg",.2),("cg",.35),("cg",.5),("mv",1e-4),("mv",.35)):
    r=json.loads(subprocess.run(["gpubatch","-q","--report=-",j+".ini"],env=os.environ|{"T_SHARE":str(s)},capture_output=True,text=True).stdout)
    print(j,s,"%.3f ms"%(1e3*(r["loops"][0]["seconds"]-sum(x["seconds"]["compile"] for x in r["steps"][6:]))),flush=True)
os.system("ncu --cache-control none --clock-control none --metrics gpu__time_duration.sum -s 30 -c 11 gpubatch -q --set t.times=4 cg.ini 2>&1 | grep -E 'Context|duration' | cut -c1-110")
