from attest.cli import main

main(prog_name="qattest")
