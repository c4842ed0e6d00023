input float[64] a;
input array[float, 2] v;
const int n = 3;
qubit[n] q;
gphase(a/2 - v[0]);
u(2*(pi - a)*(v[1] + 1), sin(a)**2/(a + v[0]), -abs(a) + 2**a) q[0];
rzz(log(a*a)*sqrt(v[1]) - sign(a)/3.0 + (a - 0.1)*0.3) q[1], q[2];
delay[float(a) * 1ns] q[1];
