"""The figures of the SAVi++ paper (Elsayed et al., 2022), to show beside ours on the same data."""

_WAYMO = [
    ["Model", "CoM", "B. mIoU", "B. Recall"],
    ["Box copy", "5.0", "44.3", "100"],
    ["Box propagation", "5.1 ± 0.1", "38.5 ± 0.5", "100"],
    ["k-means (depth)", "13.0 ± 0.1", "", "100"],
    ["SAVi (RGB)", "21.5 ± 1.8", "7.9 ± 0.9", "95.8 ± 2.7"],
    ["SAVi (depth)", "24.7 ± 0.7", "10.3 ± 2.4", "97.4 ± 0.6"],
    ["SAVi++", "4.4 ± 0.2", "49.7 ± 0.7", "96.5 ± 0.7"],
    ["SAVi++, 10 cm of noise", "4.3 ± 0.2", "50.1 ± 0.3", "96.8 ± 0.3"],
    ["SAVi++, 20 cm of noise", "4.3 ± 0.2", "49.7 ± 0.3", "97.4 ± 0.5"],
    ["SAVi++, 40 cm of noise", "4.2 ± 0.0", "50.1 ± 0.3", "96.9 ± 0.5"],
    ["SAVi++ HR", "3.9 ± 0.1", "51.9 ± 0.4", "96.2 ± 0.4"],
    ["Supervised", "1.1 ± 0.0", "67.6 ± 0.6", ""],
    ["SAVi++, unconditional", "6.9 ± 0.5", "", ""],
    ["SIMONe (depth)", "7.4 ± 0.2", "", ""],
]
_MOVI = [
    ["Model", "mIoU on C / D / E", "FG-ARI on C / D / E"],
    ["Box copy", "12.3 / 42.8 / 32.9", "11.8 / 68.0 / 54.7"],
    ["Box propagation", "22.9 / 26.7 / 24.1", "9.6 / 24.9 / 18.4"],
    ["k-means (depth)", "7.1 / 6.0 / 5.4", "26.3 / 30.9 / 32.2"],
    ["k-means (flow)", "10.7 / 7.4 / 6.0", "26.5 / 30.9 / 33.1"],
    ["k-means (flow and depth)", "10.6 / 6.7 / 5.3", "26.6 / 35.9 / 34.8"],
    ["CRW", "27.8 / 45.3 / 47.5", ""],
    ["SAVi", "43.1 / 22.7 / 30.7", "77.6 / 59.6 / 55.3"],
    ["SAVi++", "45.2 / 48.3 / 47.1", "81.9 / 86.0 / 84.1"],
]

# By our table's name and the origin of its data.
PUBLISHED = {("tracking", "waymo"): _WAYMO, ("segmentation", "movi"): _MOVI}
