"""OpenMM on a 3 nm box of water with PME, against its platform `CPU`. The result is the forces at the start."""

import importlib
import sys
from typing import Any

from bench.applications.progress import Progress, repeat

# It has no annotations, and is installed only by those who run this.
openmm: Any = importlib.import_module("openmm")
app: Any = importlib.import_module("openmm.app")
BOX_NANOMETRES = 3
STEP_PICOSECONDS = 0.002
STEPS_AT_ONCE = 5
SECONDS_A_DAY = 86400


def run(platform: str, seconds: float) -> Progress:
    force_field = app.ForceField("tip3p.xml")
    water = app.Modeller(app.Topology(), [])
    water.addSolvent(force_field, boxSize=openmm.Vec3(1, 1, 1) * BOX_NANOMETRES)
    system = force_field.createSystem(water.topology, nonbondedMethod=app.PME, nonbondedCutoff=1.0)
    integrator = openmm.LangevinMiddleIntegrator(300, 1, STEP_PICOSECONDS)
    integrator.setRandomNumberSeed(1)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform))
    context.setPositions(water.positions)
    # The first evaluation also builds the programs.
    forces = context.getState(getForces=True).getForces(asNumpy=True)._value

    def step() -> None:
        integrator.step(STEPS_AT_ONCE)
        context.getState(getPositions=True)

    nanoseconds = STEPS_AT_ONCE * STEP_PICOSECONDS / 1000
    ends = repeat(step, seconds)
    return Progress(ends, nanoseconds * SECONDS_A_DAY, "ns/day", forces.ravel().tolist(), tolerance=1e-3)


if __name__ == "__main__":
    run({"opencl": "OpenCL", "own": "CPU"}[sys.argv[1]], float(sys.argv[2])).report()
