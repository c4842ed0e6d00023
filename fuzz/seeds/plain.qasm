OPENQASM 3.0;
bit[2] c;
rz(0.5) $1; // a comment
ecr $0, $1;
delay[16dt] $0;
barrier $0, $1;
c[0] = measure $0;
c[1] = measure_2 $1;
reset $1;
