"""One line for each term that the page uses."""

FIELDS = {
    "prediction": ("Prediction", "The surrogate's best estimate of the field."),
    "aleatoric": ("Aleatoric", "Scatter that more runs would not remove, as a standard deviation."),
    "epistemic": ("Epistemic", "Doubt from having few runs near this design, as a standard deviation."),
    "lower": ("Lower", "The lower end of each voxel's interval."),
    "upper": ("Upper", "The upper end of each voxel's interval."),
    "width": ("Width", "Upper minus lower: where it is large, the surrogate is unsure."),
}
TRUTH_FIELDS = {
    "truth": ("Solver", "The field that the solver gave for this design."),
    "error": ("Error", "How far the prediction is from the solver's field."),
    "misses": ("Misses", "Where the solver's field lies outside the interval."),
}
RAW = "Raw", "The model's own interval, with no promise."
CALIBRATED = "Calibrated", "Resized on runs that the model never saw, so that it holds as often as stated."
GUARANTEES = {
    "voxel": ("Per voxel", "The promise holds for any one voxel, not for all at once."),
    "field": ("Whole field", "The promise holds for a stated share of the voxels at once."),
}
MODES = {
    "volume": ("Volume", "The whole field, see-through where little happens."),
    "slices": ("Slices", "Planes cut through the field."),
    "isosurface": ("Isosurface", "Where the field equals the chosen value."),
    "envelope": ("Envelope", "Where the prediction, and each end of its interval, equal the value."),
    "exceedance": ("Exceedance", "Where the interval says the value is surely, possibly or surely not exceeded."),
}
TERMS = {
    "Confidence level": "How often the truth should lie inside.",
    "Error bound": "The whole field's relative L2 error stays below this, at the confidence level.",
    "Tolerance": "The whole-field error that you accept.",
    "Design envelope": "p is the share of held-out designs this far from the training runs; near 0 is extrapolation.",
    "Parameter ranges": "Whether each value lies within those of the training runs.",
    "Physics residual": "How badly the prediction breaks the solver's equations.",
    "Predictive density": "How likely the model finds each value of one voxel, before calibration.",
}
