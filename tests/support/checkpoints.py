"""Builds a tiny LLaVA with random weights, whose replies vary with both prompt and image."""

import string

TEMPLATE = (
    "{{ bos_token }}{% for part in messages[0].content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}"
    "{% if add_generation_prompt %}>{% endif %}"
)


def save_tiny_llava(folder, *, seed=0):
    import tokenizers
    import torch
    import transformers

    special = ["<pad>", "<s>", "</s>", "<unk>", "<image>", "<think>", "</think>"]
    vocabulary = {token: index for index, token in enumerate([*special, *string.printable[:95]])}
    characters = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="<unk>"))
    characters.decoder = tokenizers.decoders.Fuse()
    characters.add_special_tokens(special)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=characters, pad_token="<pad>", bos_token="<s>", eos_token="</s>", padding_side="right"
    )
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16)
    transformers.LlavaProcessor(
        images,
        tokenizer,
        patch_size=8,
        num_additional_image_tokens=1,
        vision_feature_select_strategy="default",
        chat_template=TEMPLATE,
    ).save_pretrained(folder)

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**sizes, image_size=16, patch_size=8),
        text_config=transformers.LlamaConfig(**sizes, vocab_size=len(vocabulary), initializer_range=0.3),
        image_token_index=vocabulary["<image>"],
    )
    torch.manual_seed(seed)
    model = transformers.LlavaForConditionalGeneration(config)
    # As many real checkpoints do. A gate must decode greedily all the same.
    model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=3.0)
    model.save_pretrained(folder)
    return folder


def plain_replies(folder, requests, **processor_settings):
    """What transformers says to each request alone, with none of our code."""
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(folder, **processor_settings)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    for request in requests:
        content = [*({"type": "image"} for _ in request.images), {"type": "text", "text": request.prompt}]
        text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = processor(text=[text], images=[list(request.images)], return_tensors="pt")
        greedy = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": request.max_new_tokens}
        tokens = model.generate(**inputs, **greedy)[0, inputs["input_ids"].shape[1] :]
        yield processor.decode(tokens, skip_special_tokens=True).strip()
