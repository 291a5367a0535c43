"""Write a model file of each method, and its forecast, in the current format.

Run this once for each format version. The files then stay as they are, to show
that later releases still read them and forecast the same.
"""

from pathlib import Path

import rbfcast as rc
from rbfcast.model_file import VERSION

folder = Path(__file__).parent / f"version-{VERSION}"
folder.mkdir(exist_ok=True)
pasts = {
    "direct": rc.datasets.load("airline")[:36],
    "iterated": rc.datasets.logistic_map(150),
}
for method, y in pasts.items():
    model = rc.RBFForecaster(method).fit(y)
    model.save(folder / f"{method}.rbf")
    model.predict(6, level=80).to_csv(folder / f"{method}.csv")

roads = rc.datasets.load("seatbelts").astype({"law": str})
model = rc.RBFForecaster().fit(roads["drivers"][:-6], roads.drop(columns="drivers"))
model.save(folder / "regressors.rbf")
model.predict(6, X=roads, level=80).to_csv(folder / "regressors.csv")
