from .evaluation import confusion as confusion
from .evaluation import reliability as reliability
from .evidence import waterfall as waterfall
from .fits import decision_regions as decision_regions
from .fits import densities as densities
from .fits import pixel_maps as pixel_maps
from .parameters import intervals as intervals
from .parameters import prior_posterior as prior_posterior
