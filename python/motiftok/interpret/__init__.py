"""What a Hugging Face model makes of motif tokens, and of genetic variants.

Every call takes a `Tokenizer` or a `MotifTokenizer`.
"""

from ._attribution import Attribution, attribute, enrichment, occlusion, plot
from ._variants import score_variants

__all__ = ["Attribution", "attribute", "enrichment", "occlusion", "plot", "score_variants"]
