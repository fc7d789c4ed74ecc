"""Every number of the default learner that bears on accuracy. `benchmarks/tune.py` searches them.

Budgets of time and memory stand beside the code that spends them. The features' own numbers are not here: they are
part of every saved model, and so never change.
"""

from typing import NamedTuple

from .recipe import Families, Recipe

Ramp = tuple[float, float]  # the values that mean "no" and "yes"


class Constants(NamedTuple):
    """Weights of samples are relative to the paint's. Separations are in standard deviations within the classes."""

    # The two recipes, and how much of the classes' variance survives a wide average where each holds alone.
    objects: Recipe = Recipe(
        families=Families(
            wide_energy=0.5,
            energy_ratio=0.0,
            coherence=0.7,
            wide_coherence=0.0,
            brightness=0.6,
            narrow_energy=0.7,
            fine_shape=2.9,
            shape=1.7,
            enclosure=1.7,
            edge_enclosure=0.3,
        ),
        fisher=0.2,
        width=1.2,
        ridge=4e-4,
        sharpness=4.0,
        prior=1.05,
        half_size_weight=0.6,
        guess_weight=0.0,
        blur=0.8,
        outline_weight=3.8,
    )
    regions: Recipe = Recipe(
        families=Families(wide_energy=1.7, coherence=0.8, narrow_energy=2.5),
        fisher=0.45,
        width=1.4,
        ridge=1.3e-4,
        sharpness=6.4,
        prior=0.7,
        half_size_weight=0.0,
        guess_weight=1.2,
        blur=0.0,
        outline_weight=2.4,
    )
    surviving: Ramp = (0.4, 0.68)

    # How much each sample counts.
    class_balance: float = 0.25  # how far a class with little paint is made up for
    evening: float = 0.3  # likewise a place with little paint, such as a short stroke
    evening_cells: int = 4  # the width of a place
    jitter_weight: float = 1.5
    border_weight: float = 1.0
    furthest_border: float = 16.0  # pixels

    # Copies under other light and noise: standard deviations.
    gain_jitter: float = 0.36  # of the logarithm, for all channels together
    contrast_jitter: float = 0.18  # of the logarithm, for each channel
    brightness_jitter: float = 14.4  # for each channel, in 255ths of the training range
    noise_jitter: float = 0.7  # times a noise of 6 grey levels
    cast: float = 1.0  # how much of another image's cast a copy takes
    trial_jitter: float = 1 / 1.8  # the share of the light's under which brightness is tried as a cue

    # When direction or brightness is relied on.
    cue_far_better: Ramp = (2.0, 3.0)  # times the separation without the cue
    cue_clear: Ramp = (2.0, 3.0)  # the separation with it
    cue_needed: Ramp = (5.0, 3.0)  # the separation without it
    phase_clear: Ramp = (3.5, 5.0)  # the separation by brightness of two classes with the same texture
    phase_same_texture: Ramp = (0.35, 0.2)  # the difference in the logarithms of their finest energies
    brightness_boost: float = 8.0  # added to the weight of brightness then

    # The reduction.
    components: int = 16  # beside the discriminants
    relevance: float = 0.85  # how much of a feature's weight depends on how well it alone separates the classes
    shrinkage: float = 0.25
    nuisance: float = 0.5  # how far the discriminants avoid what differs between the copies
    paint_in_spread: float = 0.1  # the spread is mostly the image's own, which new paint does not change

    # The first network and the context network.
    first_centres: int = 32
    context_centres: int = 96
    centres_a_class: int = 6  # at least
    context_sigmas: tuple[float, ...] = (2.0, 4.0, 6.0)  # cells
    context_weight: float = 0.3  # relative to the components' spread
    region_sigma: float = 4.0  # cells; the average that tells objects from regions
    averaging_rounds: int = 3
    rarest_share: float = 0.01  # no class's share of the image is taken to be less
    confidence: float = 0.4  # times the root of the number of classes; it calibrates the probabilities
    most_confidence: float = 1.3

    # The correcting units.
    correcting_units: int = 96  # at most
    correction_margin: float = 2.0  # by which a painted class's score should lead
    correction_widths: tuple[float, float] = (0.02, 0.22)  # the least and the most
    correction_clearance: float = 0.8  # a share of the way to paint of another class
    correction_ridge: float = 0.3

    # The outline networks.
    outline_components: int = 8
    outline_centres: int = 24
    outline_width: float = 0.85
    outline_ridge: float = 1e-3
    outline_rounds: int = 2
    plain_separations: tuple[float, ...] = (1.5, 2.0, 3.0, 5.0)  # by one feature, of the two most similar classes
    plain_worth: tuple[float, ...] = (0.0, 0.17, 0.25, 1.0)  # what each of those is worth
    narrow_weight: float = 14.0  # this and the next hold at full worth, and then outvote the earlier stages
    pixel_weight: float = 24.0

    # What counts as unfamiliar.
    lookout_centres: int = 48
    lookout_floor: float = 0.2  # added to each variance of the standardised features, before they are whitened
    usual_paint: float = 0.75  # this share of held-out paint lies within the usual distance from a centre,
    usual_surroundings: float = 0.35  # and this share of the cells around the paint
    unfamiliar_distance: float = 3.0  # squared, over the usual one squared
