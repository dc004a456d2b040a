from tune import *
N=8192
c=[(("gs",N,N,336,b),dict(ROUNDS=r)) for b in ("wrap","reflect") for r in (6,7,8)]
c+=[(("gs",6001,7003,336,b),dict(ROUNDS=6)) for b in ("wrap","keep")]+[(("gs",N,N,336),dict(ROUNDS=6,PRE=2))]
c+=[(("gs",4096,4096,336,"wrap","float64"),dict(ROUNDS=r)) for r in (3,4)]
c+=[(("gs",n,n,1680),dict(ROUNDS=r)) for n in (512,2048) for r in (6,8)]
c+=[(("s3",N,N,96,b),dict(ROUNDS=8)) for b in ("reflect","keep","constant")]+[(("s3",N,N,96,"reflect"),dict(ROUNDS=8,**e)) for e in (dict(HEIGHT=160),dict(PRE=2))]+[(("s3",6001,7003,96,"reflect"),dict(ROUNDS=8))]
c+=[(("s5",N,N,96,"reflect"),dict(ROUNDS=r)) for r in (3,4)]
all(c)
