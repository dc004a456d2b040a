import sys
C=lambda x:f"({x}[-1,0]+{x}[1,0]+{x}[0,-1]+{x}[0,1]-4*{x})"
def gen(n,r,c,s,dt): return f"[{n}]\nop=generate\nrows={r}\ncolumns={c}\nseed={s}\ndtype={dt}\n"
def job(kind,r,c,times,b="wrap",dt="float32"):
    t=gen("u",r,c,1,dt)+gen("w",r,c,2,dt)
    if kind=="gs": return t+f"[v]\nformula=w/4\n[repeat t]\ntimes={times}\ncarry=u<-a,v<-b\n[a]\nformula=u+0.16*{C('u')}-u*v*v+0.035*(1-u)\nboundary={b}\n[b]\nformula=v+0.08*{C('v')}+u*v*v-0.1*v\nboundary={b}\n[end t]\n"
    if kind=="wave": return t+f"[repeat t]\ntimes={times}\ncarry=u<-a,w<-u\n[a]\nformula=2*u-w+0.2*{C('u')}\nboundary={b}\n[end t]\n"
    s={"s3":f"op=stencil\ninput=u\nsource=w\nweights=1 2 3|4 5 6|7 8 9\ndivisor=45\niterations={times}\nboundary={b}\n",
       "s5":f"op=stencil\ninput=u\nweights={'|'.join(' '.join(str(5*i+j+1) for j in range(5)) for i in range(5))}\ndivisor=325\niterations={times}\nboundary={b}\n",
       "ev":"formula=(((u * 0.5 + 1) * u - 2) * u + 3) * u + abs(u) * 0.25 - u * u\n"}[kind]
    return "[job]\nfuse=no\n"+t+"".join(f"[a{i}]\n{s}" for i in range(4))
if __name__=="__main__": print(job(sys.argv[1],60,200,int(sys.argv[2]),*sys.argv[3:]))
