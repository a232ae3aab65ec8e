"""A Stable Diffusion pipeline of seeded, tiny parts."""

import string

import diffusers
import torch
import transformers


def small_pipeline(halvings=1):
    """Its VAE halves an image's sides so many times."""
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(16, 32),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
        norm_num_groups=4,
    )
    vae = diffusers.AutoencoderKL(
        block_out_channels=(8,) * halvings + (16,),
        down_block_types=["DownEncoderBlock2D"] * (halvings + 1),
        up_block_types=["UpDecoderBlock2D"] * (halvings + 1),
        norm_num_groups=4,
    )
    words = ["<|startoftext|>", *string.ascii_lowercase]
    words += [f"{letter}</w>" for letter in string.ascii_lowercase] + ["<|endoftext|>"]
    vocabulary = {word: index for index, word in enumerate(words)}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=16)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    ends = {"bos_token_id": 0, "eos_token_id": len(words) - 1, "vocab_size": len(words)}
    encoder = transformers.CLIPTextModel(
        transformers.CLIPTextConfig(
            num_hidden_layers=1, max_position_embeddings=16, **sizes, **ends
        )
    )
    scheduler = diffusers.PNDMScheduler(skip_prk_steps=True, steps_offset=1)
    return diffusers.StableDiffusionPipeline(
        vae.eval(), encoder.eval(), tokenizer, unet.eval(), scheduler, None, None, None, False
    )
