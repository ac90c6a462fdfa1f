"""The words of the built-in corpora. Each string lists words from most to least frequent."""

SENTIMENTS = ("negative", "neutral", "positive")

# Hotel reviews. A topic has nouns, then its own words at each sentiment.
HOTEL_TOPICS = {
    "room": (
        "room bed pillow shower carpet towel window balcony",
        "dirty cramped stained damp musty",
        "plain standard beige compact simple",
        "spotless cosy spacious airy comfortable",
    ),
    "food": (
        "breakfast coffee buffet dinner bread soup dessert menu",
        "stale greasy soggy burnt bland",
        "edible routine lukewarm continental predictable",
        "delicious fresh tasty crisp homemade",
    ),
    "staff": (
        "staff reception manager porter waiter concierge desk service",
        "rude careless surly dismissive unhelpful",
        "formal busy brisk correct uniformed",
        "friendly attentive welcoming kind cheerful",
    ),
    "location": (
        "location street station beach museum harbour park view",
        "noisy remote unsafe grim deserted",
        "suburban inland residential reachable urban",
        "central scenic peaceful charming lively",
    ),
    "price": (
        "price bill rate fee deposit booking invoice cost",
        "overpriced steep hidden inflated greedy",
        "typical listed expected moderate seasonal",
        "bargain affordable generous discounted worthwhile",
    ),
}
HOTEL_OPINIONS = (
    "awful terrible poor disappointing",
    "average okay ordinary acceptable",
    "excellent wonderful lovely superb",
)

# Reviews of music gear. Classes are listed row by row, each with its effect on a rating.
USER_GRID = (2, 2)
USER_CLASSES = {
    "beginner": (0.5, "beginner learn gift birthday easy starter hobby cheap chord tutorial"),
    "teacher": (0.1, "student lesson school teach classroom pupil exam recital method scale"),
    "performer": (0.0, "gig stage tour band crowd venue rugged rehearsal weekend encore"),
    "engineer": (-0.6, "studio mix track session frequency transient client master detail album"),
}
ITEM_GRID = (2, 3)
ITEM_CLASSES = {
    "strings": (0.4, "string gauge bronze nickel tension coating bright wound steel nylon"),
    "guitars": (0.2, "guitar neck fret bridge maple pickup body finish saddle mahogany"),
    "pedals": (0.0, "pedal distortion delay knob fuzz chorus bypass battery echo boost"),
    "stands": (-0.5, "stand tripod boom clamp leg height fold wobble base screw"),
    "microphones": (0.1, "microphone vocal condenser capsule phantom pop voice filter hiss grille"),
    "cables": (-0.2, "cable plug jack connector shield solder length hum coil adapter"),
}
