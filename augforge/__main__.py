from augforge.cli import main

main(prog_name="augforge")
