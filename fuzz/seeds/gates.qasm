include "stdgates.inc";
input angle a;
gate g(t) i, j { rx(t) i; gphase(t); cx i, j; }
gate f(t) i, j { g(t*2) j, i; inv @ s j; }
defcal own(float[64] t) i {}
qubit[4] q;
let w = q[{2, 0}] ++ q[1:1];
negctrl @ ctrl @ f(a) q[0], q[1], q[2], q[3];
pow(2) @ own(1) w;
ctrl(2) @ p(0.5) w[0], w[1], w[-1];
