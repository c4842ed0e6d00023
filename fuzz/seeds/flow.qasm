qubit[2] q;
bit[2] c;
c = measure q;
if (c == 1) x q[0]; else { h q; }
for int i in [0:2:4] { rx(i) q[0]; if (!c[1]) break; }
for uint j in {0, 1} cx q[j], q[1 - j];
while (c[0] && c[1]) { measure q[0] -> c[0]; continue; }
switch (c) { case 0, 1 { z q[1]; } default { } }
@note text
box[10ns] { y q[0]; nop q[1]; }
