from tune import *
N=8192
c=[(("gs",N,N,240),dict(ROUNDS=r,PRE=p,BLOCKS=b)) for r,p,b in ((6,0,6),(6,3,1),(6,3,6),(6,8,6),(4,3,6),(4,3,8),(8,3,1),(5,3,6))]
c+=[(("gs",N,N,240,"reflect"),dict(ROUNDS=r,BLOCKS=b)) for r,b in ((6,1),(6,6),(4,6))]
c+=[(("wave",N,N,240),dict(ROUNDS=8,BLOCKS=b,PRE=p)) for b,p in ((6,3),(6,8),(1,3))]
c+=[(("s3",N,N,96,"reflect"),dict(ROUNDS=r,BLOCKS=b,PRE=p)) for r,b,p in ((8,1,3),(8,1,8),(6,6,3),(6,1,3))]+[(("s3",N,N,96,"reflect"),dict(ROUNDS=8,HEIGHT=h)) for h in (96,160)]+[(("s3",N,N,96),dict(ROUNDS=8))]
c+=[(("s5",N,N,96,"reflect"),dict(ROUNDS=r,BLOCKS=b)) for r,b in ((2,6),(2,8),(3,1),(3,6),(4,1))]+[(("s5",N,N,96,"reflect"),dict(ROUNDS=2,BLOCKS=6,HEIGHT=96))]
c+=[(("ev",N,N,1),e) for e in ({},{"BLOCKS":32})]
all(c)
