"""Exit with 0 if a report of `edlab tvla` is as expected of secrets at first order.

python first_order.py clean|leaky REPORT
"""

import json
import sys
from pathlib import Path

from edlab.traces.analysis.ttest import LEAST_TO_PASS

if __name__ == "__main__":
    (target,) = json.loads(Path(sys.argv[2]).read_text())["targets"]
    checks = {check["id"]: check for check in target["checks"]}
    data = checks["power.tvla"]["data"]
    print(
        f"{target['name']}, {sum(data['classes']):,} traces: {data['secret_1']:,} secret samples "
        f"leak at first order, with |t| up to {data['max_t_secret']:.1f} of "
        f"{data['threshold']:.1f} allowed; {data['secret'] - data['secret_1']:,} at second only"
    )
    is_judged = checks["power.path"]["status"] == "pass" and not data["hedged"]
    is_judged &= min(data["classes"]) >= LEAST_TO_PASS
    is_clean = is_judged and data["max_t_secret"] <= data["threshold"]
    sys.exit(int(not {"clean": is_clean, "leaky": data["secret_1"]}[sys.argv[1]]))
