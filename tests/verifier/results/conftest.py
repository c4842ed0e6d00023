from tests.support.jobs import backend, bench, ibm, isa, service, stand_in
