from tailrace.cli.main import app

app(prog_name="tailrace")
