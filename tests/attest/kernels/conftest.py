from tests.support.kernels import approve, exact, forge, make_run, sampled
