# The shipped `tubes`, `valdnet` and `material-derivative` models: edge-train clips.csv --method NAME --recipe FILE
version: 1
weights: {scfd: 4, vioperu: 2.5, ut: 1, hockey: 1.5, violentflows: 1.5}
