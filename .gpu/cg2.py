exec(open("cg.py").read().split("for f in")[0])
t=open("cg.ini").read()
open("mv.ini","w").write(t[:t.index("[al]")].replace("x<-x1,r<-r1,p<-p1,rr<-rr1","p<-ap")+"[end t]\n")
for j,s in (("cg",1),("cg",1)):
    r=json.loads(subprocess.run(["gpubatch","-q","--report=-",j+".ini"],env=os.environ|{"T_SHARE":str(s)},capture_output=True,text=True).stdout)
    print(j,s,"%.3f ms"%(1e3*(r["loops"][0]["seconds"]-sum(x["seconds"]["compile"] for x in r["steps"][6:]))),flush=True)
