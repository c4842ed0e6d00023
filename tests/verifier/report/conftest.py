from tests.support.report import device_run, forge, fresh, make_run, relabel, signer, swapped, tampered, unreferenced
