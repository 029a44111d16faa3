"""More tiny checkpoints: the newer families, each with the parts that set it apart."""

from tests.support.checkpoints import _SIZES, TEMPLATE, _qwen_parts, _save, _template_with_roles, _text, _tokenizer

_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}


def _ids(tokenizer, **tokens):
    return {f"{name}_token_id": tokenizer.convert_tokens_to_ids(token) for name, token in tokens.items()}


def save_tiny_qwen3_5(folder, *, family="Qwen3_5", **experts):
    """Two of its three layers are recurrent."""
    import torch
    import transformers

    parts, text, vision, ids = _qwen_parts(16)
    processor = transformers.Qwen3VLProcessor(**parts, video_processor=transformers.Qwen3VLVideoProcessor())
    text |= {"head_dim": 16, "num_key_value_heads": 1, "num_hidden_layers": 3, **experts}
    text |= {"layer_types": ["linear_attention", "full_attention", "linear_attention"]}
    text |= {f"linear_{kind}_head_dim": 8 for kind in ("key", "value")}
    text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    text["rope_parameters"] |= {"partial_rotary_factor": 0.5, "mrope_section": [2, 1, 1]}
    if experts:
        del text["intermediate_size"]
    vision |= {"num_position_embeddings": 16}
    config = getattr(transformers, f"{family}Config")(text_config=text, vision_config=vision, **ids)

    def remembering(config):
        model = getattr(transformers, f"{family}ForConditionalGeneration")(config)
        for name, weight in model.named_parameters():
            if name.endswith("A_log"):  # As it starts out, a state is forgotten within a token or two.
                torch.nn.init.constant_(weight, -4)
        return model

    return _save(folder, processor, remembering, config)


def save_tiny_qwen3_5_moe(folder):
    return save_tiny_qwen3_5(folder, family="Qwen3_5Moe", shared_expert_intermediate_size=16, **_EXPERTS)


def save_tiny_cosmos3_omni(folder):
    import transformers

    parts, text, vision, ids = _qwen_parts(16)
    processor = transformers.Qwen3VLProcessor(**parts, video_processor=transformers.Qwen3VLVideoProcessor())
    vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    text |= {"head_dim": 16, "model_type": "qwen3_vl_text"}
    config = transformers.Cosmos3OmniConfig(text_config=text, vision_config=vision, **ids)
    return _save(folder, processor, transformers.Cosmos3OmniForConditionalGeneration, config)


def save_tiny_internvl(folder, *, decoder="qwen3", **more):
    """It cuts an image into up to four tiles, and adds a small copy of the whole."""
    import transformers

    named = {"start_image": "<img>", "end_image": "</img>", "context_image": "<IMG_CONTEXT>", "video": "<video>"}
    tokenizer = _tokenizer(*named.values(), extra_special_tokens={f"{name}_token": one for name, one in named.items()})
    size = {"size": {"height": 16, "width": 16}}
    images = transformers.GotOcr2ImageProcessor(**size, max_patches=4)
    videos = transformers.InternVLVideoProcessor(**size)
    processor = transformers.InternVLProcessor(images, tokenizer, videos, 4, _template_with_roles("<IMG_CONTEXT>"))
    config = transformers.InternVLConfig(
        vision_config={**_SIZES, "image_size": 16, "patch_size": 4, "initializer_range": 0.2},
        text_config=_text(tokenizer, model_type=decoder, head_dim=16, num_key_value_heads=1, **more),
        tie_word_embeddings=False,
        image_seq_length=4,
        **_ids(tokenizer, image="<IMG_CONTEXT>"),
    )
    return _save(folder, processor, transformers.InternVLForConditionalGeneration, config)


def save_tiny_internvl_of_experts(folder):
    return save_tiny_internvl(folder, decoder="qwen3_moe", **_EXPERTS)


def save_tiny_internvl3(folder):
    """Its rotary positions stretch once a text is longer than 200 tokens."""
    rope = {"rope_type": "dynamic", "rope_theta": 10_000.0, "factor": 2.0}
    return save_tiny_internvl(folder, decoder="qwen2", rope_parameters=rope, max_position_embeddings=200)


def save_tiny_glm4v(folder, *, family="Glm4v", processing="Glm4v", **more):
    import transformers

    tokens = {"image": "<|image|>", "video": "<|video|>"}
    for kind in ("image", "video"):
        tokens |= {f"{kind}_start": f"<|begin_of_{kind}|>", f"{kind}_end": f"<|end_of_{kind}|>"}
    tokenizer = _tokenizer(*tokens.values())
    images, videos = (getattr(transformers, f"{processing}{kind}Processor") for kind in ("Image", "Video"))
    template = _template_with_roles("<|begin_of_image|><|image|><|end_of_image|>")
    processor = getattr(transformers, f"{processing}Processor")(
        images(size={"shortest_edge": 56 * 56, "longest_edge": 400_000}), tokenizer, videos(), template
    )
    rope = {"rope_type": "default", "rope_theta": 10_000.0, "partial_rotary_factor": 0.5, "mrope_section": [2, 1, 1]}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    config = getattr(transformers, f"{family}Config")(
        text_config=_text(tokenizer, rope_parameters=rope, num_key_value_heads=1, **more),
        vision_config={**vision, "image_size": 56, "initializer_range": 0.2},
        **_ids(tokenizer, **tokens),
    )
    return _save(folder, processor, getattr(transformers, f"{family}ForConditionalGeneration"), config)


def save_tiny_glm4v_moe(folder):
    return save_tiny_glm4v(
        folder, family="Glm4vMoe", n_routed_experts=4, num_experts_per_tok=2, moe_intermediate_size=16
    )


def save_tiny_glm46v(folder):
    return save_tiny_glm4v(folder, family="Glm46V", processing="Glm46V")


def _gemma4(folder, family, vision, *, patch_size, **more):
    import transformers

    named = {"boi": "<|image>", "eoi": "<image|>", "image": "<|image|>"}
    named |= {"boa": "<|audio>", "eoa": "<audio|>", "audio": "<|audio|>"}
    extra = {f"{name}_token": token for name, token in named.items()}
    tokenizer = _tokenizer(*named.values(), "<|video|>", extra_special_tokens=extra)
    processor = getattr(transformers, f"{family}Processor")(
        getattr(transformers, f"{family}AudioFeatureExtractor")(),
        getattr(transformers, f"{family}ImageProcessor")(patch_size=patch_size, max_soft_tokens=70),
        tokenizer,
        getattr(transformers, f"{family}VideoProcessor")(patch_size=patch_size, max_soft_tokens=70),
        _template_with_roles("<|image|>"),
    )
    layers = {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2, "sliding_window": 40}
    heads = {"head_dim": 16, "global_head_dim": 32, "final_logit_softcapping": 5.0}
    del named["eoa"]
    config = getattr(transformers, f"{family}Config")(
        text_config=_text(tokenizer, tie_word_embeddings=False, initializer_range=0.1, **layers, **heads, **more),
        vision_config={**vision, "patch_size": patch_size, "initializer_range": 0.2},
        tie_word_embeddings=False,
        initializer_range=0.2,
        **_ids(tokenizer, **named, video="<|video|>"),
    )
    return _save(folder, processor, getattr(transformers, f"{family}ForConditionalGeneration"), config)


_GEMMA4_VISION = {**_SIZES, "num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 128}


def save_tiny_gemma4(folder):
    """As the small ones are: the last layers use the keys of earlier ones, and each layer has embeddings of its own."""
    shared = {"num_kv_shared_layers": 2, "hidden_size_per_layer_input": 8, "vocab_size_per_layer_input": 128}
    return _gemma4(folder, "Gemma4", _GEMMA4_VISION, patch_size=2, num_key_value_heads=1, **shared)


def save_tiny_gemma4_large(folder):
    """As the large ones are: an image's tokens see each other both ways, keys serve as values, and it has experts."""
    experts = {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 16}
    keys = {"attention_k_eq_v": True, "num_global_key_value_heads": 1, "use_bidirectional_attention": "vision"}
    return _gemma4(folder, "Gemma4", _GEMMA4_VISION, patch_size=2, hidden_size_per_layer_input=0, **experts, **keys)


def save_tiny_gemma4_unified(folder):
    return _gemma4(folder, "Gemma4Unified", {"mm_embed_dim": 32, "output_proj_dims": 32}, patch_size=2)


def save_tiny_llava_onevision(folder):
    """It cuts an image into tiles only if there is no other."""
    import transformers

    tokenizer, tiles = _tokenizer("<image>", "<video>"), {"image_grid_pinpoints": [[16, 32], [32, 16], [32, 32]]}
    images = transformers.LlavaOnevisionImageProcessor(size={"height": 16, "width": 16}, **tiles)
    videos = transformers.LlavaOnevisionVideoProcessor(size={"height": 16, "width": 16})
    processor = transformers.LlavaOnevisionProcessor(images, tokenizer, videos, 4, "full", TEMPLATE)
    config = transformers.LlavaOnevisionConfig(
        vision_config=transformers.SiglipVisionConfig(**_SIZES, image_size=16, patch_size=8),
        text_config=transformers.Qwen2Config(**_text(tokenizer, num_key_value_heads=1)),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        video_token_index=tokenizer.convert_tokens_to_ids("<video>"),
        **tiles,
    )
    return _save(folder, processor, transformers.LlavaOnevisionForConditionalGeneration, config)


def save_tiny_llava_onevision1_5(folder):
    import transformers

    parts, text, vision, ids = _qwen_parts(14)
    parts["image_processor"].temporal_patch_size = 1
    processor = transformers.Exaone4_5_Processor(
        **parts, video_processor=transformers.Qwen2VLVideoProcessor(temporal_patch_size=1)
    )
    del text["rope_parameters"]
    text |= {"model_type": "qwen3", "head_dim": 16}
    config = transformers.LlavaOnevision15Config(text_config=text, vision_config=vision, **ids)
    return _save(folder, processor, transformers.LlavaOnevision15ForConditionalGeneration, config)
