"""What a Hugging Face model makes of motif tokens, and of genetic variants.

Every call takes a model's folder, or else a model and then its `Tokenizer` or `MotifTokenizer`.
"""

from ._attribution import Attribution, attribute, enrichment, occlusion, plot
from ._models import load
from ._variants import score_variants

__all__ = ["Attribution", "attribute", "enrichment", "load", "occlusion", "plot", "score_variants"]
