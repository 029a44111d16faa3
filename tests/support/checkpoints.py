"""Builds tiny checkpoints of real architectures, with random weights. Their replies vary with prompt and image."""

import string

import numpy as np
from PIL import Image

from spatialtests.models.registry import resolve

TEMPLATE = (
    "{{ bos_token }}{% for part in messages[0].content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}"
    "{% if add_generation_prompt %}>{% endif %}"
)
_SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def _template_with_roles(image):
    return (
        "{% for turn in messages %}{{ turn.role }}:{% for part in turn.content %}"
        "{{ '" + image + "' if part.type == 'image' else part.text }}{% endfor %};{% endfor %}"
        "{% if add_generation_prompt %}>{{ '<think>' if enable_thinking }}{% endif %}"
    )


def _tokenizer(*special, **named):
    """A token per character."""
    import tokenizers
    import transformers

    special = ["<pad>", "<s>", "</s>", "<unk>", *special, "<think>", "</think>"]
    vocabulary = {token: index for index, token in enumerate([*special, *string.printable[:95]])}
    characters = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="<unk>"))
    characters.decoder = tokenizers.decoders.Fuse()
    characters.add_special_tokens(special)
    ends = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=characters, padding_side="right", **ends, **named)


def _save(folder, processor, architecture, config, seed=0):
    import torch

    torch.manual_seed(seed)
    model = architecture(config)
    # As many real checkpoints do. A gate must decode greedily all the same.
    if model.can_generate():
        model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=3.0)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def _text(tokenizer, **more):
    return {
        **_SIZES,
        **_TOKENS,
        "num_key_value_heads": 2,
        "vocab_size": len(tokenizer),
        "initializer_range": 0.3,
        **more,
    }


def save_tiny_llava(folder, *, seed=0):
    import transformers

    tokenizer = _tokenizer("<image>")
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16),
        tokenizer,
        patch_size=8,
        num_additional_image_tokens=1,
        vision_feature_select_strategy="default",
        chat_template=TEMPLATE,
    )
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**_SIZES, image_size=16, patch_size=8),
        text_config=transformers.LlamaConfig(**_text(tokenizer)),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    return _save(folder, processor, transformers.LlavaForConditionalGeneration, config, seed)


def save_tiny_llava_next(folder):
    """Around Mistral, with a window that is shorter than a prompt."""
    import transformers

    tokenizer, tiles = _tokenizer("<image>"), {"image_grid_pinpoints": [[16, 32], [32, 16], [32, 32]]}
    images = transformers.LlavaNextImageProcessor(size={"shortest_edge": 16}, crop_size=16, **tiles)
    processor = transformers.LlavaNextProcessor(
        images, tokenizer, 8, "default", chat_template=TEMPLATE, num_additional_image_tokens=1
    )
    config = transformers.LlavaNextConfig(
        vision_config=transformers.CLIPVisionConfig(**_SIZES, image_size=16, patch_size=8),
        text_config=transformers.MistralConfig(**_text(tokenizer, sliding_window=40)),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        **tiles,
    )
    return _save(folder, processor, transformers.LlavaNextForConditionalGeneration, config)


def save_tiny_llava_of_qwen2(folder):
    """As LLaVA-Interleave is, with SigLIP. One layer has a window."""
    import transformers

    tokenizer, images = _tokenizer("<image>"), transformers.SiglipImageProcessor(size={"height": 16, "width": 16})
    processor = transformers.LlavaProcessor(images, tokenizer, 8, "full", chat_template=TEMPLATE)
    config = transformers.LlavaConfig(
        vision_config=transformers.SiglipVisionConfig(**_SIZES, image_size=16, patch_size=8),
        text_config=transformers.Qwen2Config(
            **_text(tokenizer, use_sliding_window=True, sliding_window=30, max_window_layers=1)
        ),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        vision_feature_select_strategy="full",
    )
    return _save(folder, processor, transformers.LlavaForConditionalGeneration, config)


def save_tiny_idefics3(folder, *, family="Idefics3"):
    """It cuts an image into two or four tiles."""
    import transformers

    tiles = [f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)]
    tokenizer = _tokenizer("<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>", *tiles)
    sizes = {"size": {"longest_edge": 32}, "max_image_size": {"longest_edge": 16}}
    parts = {"image_processor": getattr(transformers, f"{family}ImageProcessor")(**sizes), "tokenizer": tokenizer}
    if family == "SmolVLM":
        parts["video_processor"] = transformers.SmolVLMVideoProcessor(**sizes)
    processor = getattr(transformers, f"{family}Processor")(**parts, image_seq_len=4, chat_template=TEMPLATE)
    config = getattr(transformers, f"{family}Config")(
        vision_config={**_SIZES, "image_size": 16, "patch_size": 4},
        text_config=_text(tokenizer, model_type="llama"),
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
        initializer_range=0.3,
    )
    return _save(folder, processor, getattr(transformers, f"{family}ForConditionalGeneration"), config)


def save_tiny_smolvlm(folder):
    return save_tiny_idefics3(folder, family="SmolVLM")


def _qwen_parts(patch_size):
    import transformers

    names = {"vision_start": "vision_start", "vision_end": "vision_end", "image": "image_pad", "video": "video_pad"}
    tokenizer = _tokenizer(*(f"<|{token}|>" for token in [*names.values(), "box_start", "box_end"]))
    ids = {f"{name}_token_id": tokenizer.convert_tokens_to_ids(f"<|{token}|>") for name, token in names.items()}
    images = transformers.Qwen2VLImageProcessor(
        patch_size=patch_size, size={"shortest_edge": 56 * 56, "longest_edge": 400_000}
    )
    parts = {"image_processor": images, "tokenizer": tokenizer}
    parts["chat_template"] = _template_with_roles("<|vision_start|><|image_pad|><|vision_end|>")
    rope = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [2, 3, 3]}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    return parts, _text(tokenizer, rope_parameters=rope), {**vision, "initializer_range": 0.2}, ids


def save_tiny_qwen2_vl(folder):
    import transformers

    parts, text, vision, ids = _qwen_parts(14)
    processor = transformers.Qwen2VLProcessor(**parts, video_processor=transformers.Qwen2VLVideoProcessor())
    config = transformers.Qwen2VLConfig(text_config=text, vision_config={**vision, "embed_dim": 32}, **ids)
    return _save(folder, processor, transformers.Qwen2VLForConditionalGeneration, config)


def save_tiny_qwen2_5_vl(folder):
    import transformers

    parts, text, vision, ids = _qwen_parts(14)
    processor = transformers.Qwen2_5_VLProcessor(**parts, video_processor=transformers.Qwen2VLVideoProcessor())
    config = transformers.Qwen2_5_VLConfig(
        text_config=text, vision_config={**vision, "fullatt_block_indexes": [1]}, **ids
    )
    return _save(folder, processor, transformers.Qwen2_5_VLForConditionalGeneration, config)


def save_tiny_qwen3_vl(folder, *, family="Qwen3VL", **experts):
    import transformers

    parts, text, vision, ids = _qwen_parts(16)
    processor = transformers.Qwen3VLProcessor(**parts, video_processor=transformers.Qwen3VLVideoProcessor())
    vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    text |= {"head_dim": 16, **experts}
    config = getattr(transformers, f"{family}Config")(text_config=text, vision_config=vision, **ids)
    return _save(folder, processor, getattr(transformers, f"{family}ForConditionalGeneration"), config)


def save_tiny_qwen3_vl_moe(folder):
    return save_tiny_qwen3_vl(
        folder, family="Qwen3VLMoe", num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16
    )


def save_tiny_gemma3(folder):
    import torch
    import transformers

    named = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    tokenizer = _tokenizer(*named.values(), extra_special_tokens=named)
    images = transformers.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    processor = transformers.Gemma3Processor(images, tokenizer, _template_with_roles("<start_of_image>"), 4)
    layers = {"sliding_window": 32, "layer_types": ["sliding_attention", "full_attention"]}
    config = transformers.Gemma3Config(
        text_config=_text(tokenizer, head_dim=16, tie_word_embeddings=False, **layers),
        vision_config={**_SIZES, "image_size": 32, "patch_size": 8},
        mm_tokens_per_image=4,
        tie_word_embeddings=False,
        **{f"{name}_index": tokenizer.convert_tokens_to_ids(token) for name, token in named.items()},
    )

    def seeing(config):
        model = transformers.Gemma3ForConditionalGeneration(config)
        torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)  # It starts at zero.
        return model

    return _save(folder, processor, seeing, config)


def save_tiny_paligemma(folder):
    """It has no chat template."""
    import transformers

    images = transformers.SiglipImageProcessor(size={"height": 16, "width": 16}, image_seq_length=4)
    processor = transformers.PaliGemmaProcessor(images, _tokenizer("<image>"))
    config = transformers.PaliGemmaConfig(
        text_config=_text(processor.tokenizer, model_type="gemma", head_dim=16, tie_word_embeddings=False),
        vision_config={**_SIZES, "image_size": 16, "patch_size": 8, "vision_use_head": False},
        image_token_index=processor.image_token_id,
        vocab_size=len(processor.tokenizer),
        projection_dim=32,
        hidden_size=32,
        tie_word_embeddings=False,
    )
    return _save(folder, processor, transformers.PaliGemmaForConditionalGeneration, config)


def save_tiny_molmo3(folder):
    import transformers

    names = {
        "image": "<|image|>",
        "video": "<|video|>",
        "point_patch": "<|POINT_PATCH|>",
        "point_subpatch": "<|POINT_SUBPATCH|>",
        "point_location": "<|POINT_LOC|>",
        "center_patch": "<|CENTER_PATCH|>",
        "segmentation_mask": "<|SEG_MASK|>",
    }
    parts = "image_patch image_col image_start low_res_image_start frame_start image_end frame_end image_low_res"
    names |= {name: f"<{name}>" for name in parts.split()}
    tokenizer = _tokenizer(*names.values(), extra_special_tokens={f"{name}_token": one for name, one in names.items()})
    ids = {name: tokenizer.convert_tokens_to_ids(token) for name, token in names.items()}
    crops = {"size": {"height": 32, "width": 32}, "patch_size": 8}
    processor = transformers.Molmo3Processor(
        transformers.Molmo2ImageProcessor(**crops, max_crops=2, overlap_margins=[0, 0]),
        transformers.Molmo3VideoProcessor(**crops),
        tokenizer,
        _template_with_roles("<|image|>"),
    )
    heads = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 2}
    heads["head_dim"] = 16
    config = transformers.Molmo3Config(
        vision_config={**heads, "num_hidden_layers": 2, "image_size": [32, 32], "patch_size": 8},
        adapter_config={**heads, "vision_feature_layer": [1, 0], "text_hidden_size": 32},
        text_config=_text(tokenizer, head_dim=16),
        point_query_dims=[16, 16, 8],
        subpatch_hidden_size=16,
        patch_position_embedding_size=48,
        presence_threshold=0.0,
        point_loc_id=ids["point_location"],
        seg_mask_id=ids["segmentation_mask"],
        **{f"{name}_id": ids[name] for name in names if name.endswith(("patch", "low_res"))},
        **{f"{name}_token_id": ids[name] for name in names if name.endswith(("start", "end"))},
    )
    return _save(folder, processor, transformers.Molmo3ForConditionalGeneration, config)


def save_tiny_qwen2(folder):
    """A chat model that takes text alone."""
    import transformers

    tokenizer = _tokenizer()
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.role }}:{{ turn.content }};{% endfor %}>"
    return _save(folder, tokenizer, transformers.Qwen2ForCausalLM, transformers.Qwen2Config(**_text(tokenizer)))


def save_tiny_clip(folder):
    import tokenizers
    import transformers

    tokenizer = _tokenizer()
    ends = tokenizers.processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 2)])
    tokenizer.backend_tokenizer.post_processor = ends
    config = transformers.CLIPConfig(
        text_config={**_SIZES, **_TOKENS, "vocab_size": len(tokenizer)},
        vision_config={**_SIZES, "image_size": 16, "patch_size": 8},
    )
    side = {"size": {"shortest_edge": 16}, "crop_size": {"height": 16, "width": 16}}
    transformers.CLIPImageProcessor(**side).save_pretrained(folder)
    return _save(folder, tokenizer, transformers.CLIPModel, config)


def save_lora(folder, base, *, seed=0):
    import peft
    import torch
    import transformers

    model = transformers.AutoModelForImageTextToText.from_pretrained(base)
    torch.manual_seed(seed)
    config = peft.LoraConfig(
        r=2, lora_alpha=8, lora_dropout=0.5, target_modules=["q_proj", "v_proj"], init_lora_weights=False
    )
    adapted = peft.get_peft_model(model, config)
    adapted.save_pretrained(folder)
    return adapted


def save_tiny_depth_anything(folder, *, kind="relative"):
    import torch
    import transformers

    backbone = transformers.Dinov2Config(
        **{**_SIZES, "num_hidden_layers": 4}, image_size=56, out_indices=[1, 2, 3, 4], reshape_hidden_states=False
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=32,
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        head_hidden_size=8,
        initializer_range=0.1,
        depth_estimation_type=kind,
        max_depth=20 if kind == "metric" else 1,
    )
    torch.manual_seed(0)
    model = transformers.DepthAnythingForDepthEstimation(config)
    torch.nn.init.constant_(model.head.conv3.bias, 1)  # Or its last ReLU may leave nothing.
    model.save_pretrained(folder)
    size = {"height": 56, "width": 56}
    transformers.DPTImageProcessor(size=size, keep_aspect_ratio=True, ensure_multiple_of=14).save_pretrained(folder)
    return folder


def save_tiny_depth_pro(folder):
    import torch
    import transformers

    encoder = {**_SIZES, "model_type": "dinov2", "image_size": 32, "patch_size": 4}
    config = transformers.DepthProConfig(
        patch_size=32,
        fusion_hidden_size=8,
        intermediate_hook_ids=[1],
        intermediate_feature_dims=[8],
        scaled_images_ratios=[0.5, 1.0],
        scaled_images_overlap_ratios=[0.0, 0.25],
        scaled_images_feature_dims=[8, 8],
        merge_padding_value=1,
        use_fov_model=True,
        num_fov_head_layers=1,
        initializer_range=0.1,
        **{f"{part}_model_config": dict(encoder) for part in ("image", "patch", "fov")},
    )
    torch.manual_seed(0)
    model = transformers.DepthProForDepthEstimation(config)
    torch.nn.init.constant_(model.head.layers[-2].bias, 20)
    torch.nn.init.constant_(model.fov_model.head.layers[-1].bias, 60)  # Degrees.
    model.save_pretrained(folder)
    transformers.DepthProImageProcessor(size={"height": 64, "width": 64}).save_pretrained(folder)
    return folder


def find(folder, **arguments):
    return resolve(str(folder), version=None, cache=folder.parent / "cache", argument_sets=[arguments])


def load(folder, **arguments):
    return find(folder, **arguments).load({"device": "cpu", **arguments})


def noise(size, seed):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)).resize(size)


def plain_outputs(folder, requests, **processor_settings):
    """The text and the logits that transformers gives each request alone, with none of our code."""
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(folder, **processor_settings)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    for request in requests:
        content = [*({"type": "image"} for _ in request.images), {"type": "text", "text": request.prompt}]
        text = "<image>" * len(request.images) + request.prompt
        if processor.chat_template:
            text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = processor(text=[text], images=[list(request.images)], return_tensors="pt")
        inputs.pop("labels", None)
        greedy = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": request.max_new_tokens}
        output = model.generate(**inputs, **greedy, return_dict_in_generate=True, output_logits=True)
        tokens = output.sequences[0, inputs["input_ids"].shape[1] :]
        yield processor.decode(tokens, skip_special_tokens=True).strip(), torch.cat(output.logits)


def plain_replies(folder, requests, **processor_settings):
    return (text for text, _ in plain_outputs(folder, requests, **processor_settings))


def save_tiny_pipeline(folder):
    """InstructPix2Pix."""
    import diffusers
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = _tokenizer(model_max_length=32)
    text = transformers.CLIPTextConfig(**_SIZES, **_TOKENS, vocab_size=len(tokenizer), max_position_embeddings=32)
    small = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    unet = diffusers.UNet2DConditionModel(
        in_channels=8,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=text.hidden_size,
        attention_head_dim=2,
        **small,
    )
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 2, "up_block_types": ("UpDecoderBlock2D",) * 2}
    parts = diffusers.AutoencoderKL(**blocks, **small), transformers.CLIPTextModel(text), tokenizer, unet
    pipeline = diffusers.StableDiffusionInstructPix2PixPipeline(
        *parts, diffusers.DDIMScheduler(), safety_checker=None, feature_extractor=None, requires_safety_checker=False
    )
    pipeline.save_pretrained(folder)
    return folder
