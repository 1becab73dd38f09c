"""The one path to a backend: shift rules, plans, Estimators, cost and the job journal."""
