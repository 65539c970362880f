"""CAT-SG's vocabulary, with the release's ids."""

from catsg.graph.vocabulary import Roles, Vocabulary

_ANATOMY = ("Pupil", "Surgical Tape", "Hand", "Eye Retractors", "Iris", "Skin", "Cornea")
_INSTRUMENTS = (
    "Hydro. Cannula", "Visc. Cannula", "Cap. Cystotome", "Rycroft Cannula", "Bonn Forceps",
    "Primary Knife", "Ph. Handpiece", "Lens Injector", "I/A Handpiece", "Secondary Knife",
    "Micromanipulator", "Cap. Forceps", "Suture Needle", "Needle Holder", "Charleux Cannula",
    "Vitrectomy Handpiece", "Mendez Ring", "Marker", "Troutman Forceps", "Cotton", "Iris Hooks",
    "Vannas Scissors",
)  # fmt: skip

CATSG = Vocabulary(
    anatomy=_ANATOMY,
    instruments=_INSTRUMENTS,
    predicates=(
        "Close to", "Holding", "Activation", "Pushing", "Pulling", "Cutting", "Inserting",
        "Retracting",
    ),
    steps=(
        "Idle", "Toric Marking", "Implant Ejection", "Incision", "Viscodilatation", "Capsulorhexis",
        "Hydrodissection", "Nucleus Breaking", "Phacoemulsification", "Vitrectomy",
        "Irrigation/Aspiration", "Preparing Implant", "Manual Aspiration", "Implantation",
        "Positioning", "OVD Aspiration", "Suturing", "Sealing Control", "Wound Hydratation",
    ),
    techniques=("Divide and Conquer", "Stop and Chop"),
    roles=Roles(
        idle_step="Idle",
        technique_step="Nucleus Breaking",
        unusual_steps=("Implant Ejection", "Vitrectomy", "Manual Aspiration", "Suturing"),
        pupil="Pupil",
        limbus=("Iris", "Pupil"),
        surround="Skin",
        subjects=("Hand", "Eye Retractors"),
        marks=("Marker",),
        visible_predicates=("Holding", "Cutting", "Inserting", "Retracting"),
    ),
    long_names={
        "Hydro. Cannula": "Hydrodissection Cannula",
        "Visc. Cannula": "Viscoelastic Cannula",
        "Cap. Cystotome": "Capsulorhexis Cystotome",
        "Ph. Handpiece": "Phacoemulsification Handpiece",
        "I/A Handpiece": "Irrigation/Aspiration Handpiece",
        "Cap. Forceps": "Capsulorhexis Forceps",
    },
    aliases={
        "Hydrodissetion": "Hydrodissection",
        "Wound Hydration": "Wound Hydratation",
        "Divide & Conquer": "Divide and Conquer",
        "Stop & Chop": "Stop and Chop",
        # The columns of CATARACTS's tool labels.
        "biomarker": "Marker",
        "Charleux canula": "Charleux Cannula",
        "hydrodissection canula": "Hydro. Cannula",
        "Rycroft canula": "Rycroft Cannula",
        "viscoelastic canula": "Visc. Cannula",
        "phacoemulsifier handpiece": "Ph. Handpiece",
        "implant injector": "Lens Injector",
        "primary incision knife": "Primary Knife",
        "secondary incision knife": "Secondary Knife",
    },
)  # fmt: skip
