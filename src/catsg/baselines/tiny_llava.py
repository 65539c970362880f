"""A LLaVA with random weights, so that ORacle can run without a download."""

from collections.abc import Iterable
from pathlib import Path

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

_TEMPLATE = "USER: <image>\n{{ messages[0].content[1].text }} ASSISTANT:"
_SIDE, _PATCH = 32, 8


def write_tiny_llava(folder: Path, texts: Iterable[str]) -> None:
    """Its tokenizer takes any text, and has whole words for `texts`."""
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(
        texts, min_frequency=1, show_progress=False, special_tokens=["</s>", "<image>"]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, eos_token="</s>"
    )
    square = {"height": _SIDE, "width": _SIDE}
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size=square, do_center_crop=False),
        tokenizer,
        patch_size=_PATCH,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=_TEMPLATE,
    )
    small = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(
            **small, num_hidden_layers=1, image_size=_SIDE, patch_size=_PATCH
        ),
        # LoRA leaves the embeddings as they are, so they must be large enough to tell apart.
        text_config=transformers.LlamaConfig(
            **small, num_hidden_layers=2, vocab_size=len(tokenizer), initializer_range=0.15
        ),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        vision_feature_layer=-1,
    )
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)
