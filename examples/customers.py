"""Write customers.csv, the table that the manual uses: python examples/customers.py

The customers are made up, with strings, dates and gaps as a real table has them.
"""

import numpy as np
import pandas as pd


def customers(rows=20_000):
    rng = np.random.default_rng(0)
    days = pd.to_timedelta(rng.triangular(0, 1300, 1800, rows).round(), "D")
    table = pd.DataFrame(
        {
            "contract": rng.choice(["monthly", "one year", "two years"], rows, p=[0.5, 0.3, 0.2]),
            "signed up": pd.Timestamp("2020-01-01") + days,
            "monthly bill": rng.gamma(9, 7, rows).round(),
            "support calls": rng.poisson(1.8, rows),
            "survey score": np.where(rng.random(rows) < 0.2, np.nan, rng.binomial(10, 0.65, rows)),
        }
    )
    is_new, is_unhappy = table["signed up"] >= "2023-03-01", ~(table["survey score"] > 5)
    monthly = np.where(
        is_new, np.where(is_unhappy, 0.93, 0.58), np.where(table["monthly bill"] > 75, 0.7, 0.16)
    )
    risk = np.where(
        table["contract"] == "monthly", monthly, np.where(table["support calls"] > 3, 0.62, 0.04)
    )
    return table, np.where(rng.random(rows) < risk, "cancels", "stays")


if __name__ == "__main__":
    X, y = customers()
    X.assign(cancelled=y).to_csv("customers.csv", index=False)
    print("Wrote customers.csv")
