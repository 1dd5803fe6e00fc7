"""Speed and memory, as ratios beside the peers in one run. Usage: run.py [analysis simulation
scale]"""

import sys

import analysis_speed
import scale
import simulation_speed
from timing import MISSED

PARTS = {"analysis": analysis_speed.run, "simulation": simulation_speed.run, "scale": scale.run}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
    print(f"\nMissed: {', '.join(MISSED) or 'none'}")
    sys.exit(bool(MISSED))
