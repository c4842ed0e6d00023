@qattest.data {"kind":"unitary","matrix":[[0,0],[1,0],[1,0],[0,0]]}
defcal m i {}
@qattest.data {"kind":"state","use":"initialize","state":"+"}
defcal n i {}
@qattest.data {"kind":"evolution","groups":[[["XZ",[0,1],0.5]]],"grouped":false,"formula":null}
defcal e(float t) i, j {}
qubit[2] q;
m q; n q[0];
e(0.5) q[1], q[0];
@qattest.instruction
gphase(1);
@qattest.variant reset_2
reset q[0];
