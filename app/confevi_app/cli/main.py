"""The `confevi` command. Each subcommand imports what it computes with only when it runs, so help is instant."""

from confevi_app.cli.assess import assess
from confevi_app.cli.calibrate import calibrate
from confevi_app.cli.evaluate import evaluate
from confevi_app.cli.figure import figure
from confevi_app.cli.fit import fit
from confevi_app.cli.inspect import inspect
from confevi_app.cli.predict import predict
from confevi_app.cli.running import new_app, run
from confevi_app.cli.simulate import simulate
from confevi_app.cli.suggest import suggest

app = new_app("Learn a surrogate from simulation runs, and ask it questions. To explore one, use confevi-app.")
for command in (inspect, fit, calibrate, predict, assess, evaluate, figure, suggest, simulate):
    app.command()(command)


def main() -> None:
    run(app)
