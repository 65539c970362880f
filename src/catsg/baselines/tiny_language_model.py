"""A Llama with random weights, so that the language-model rows can run without a download."""

from pathlib import Path

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from catsg.graph.vocabulary import Vocabulary


def write_tiny_language_model(folder: Path, vocabulary: Vocabulary, context: int = 512) -> Path:
    """Its tokenizer takes any text, and has whole words for the vocabulary's names."""
    names = (*map(vocabulary.long_name, vocabulary.objects), *vocabulary.steps)
    words = " ".join(("", *names, *map(str.lower, vocabulary.predicates), "at with size ago step"))
    pieces = ByteLevelBPETokenizer()
    texts = [words, "Entities: none\nRelations:\nSurgical"]
    pieces.train_from_iterator(texts, min_frequency=1, show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=context,
        # LoRA leaves the embeddings as they are, so they must be large enough to tell apart.
        initializer_range=0.15,
    )
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
