qubit q;
bit[3] _c;
let c = _c[{2, 0}];
input uint[4] n;
uint[8] k = 3;
bool b = true;
float[64] f = -1.5;
stretch gap;
k = (k << 1) + uint[8](c) * 2;
b = k[n] ^ (~k >= 4) || f < 2.0;
delay[gap * 2 + 5dt] q;
if (bool(c & "01") != b) { x q; }
