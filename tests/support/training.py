"""Trains a checkpoint for a few steps with transformers' Trainer, as a team would."""

from tests.support.checkpoints import noise


class Collator:
    """Trainer saves a collator's `tokenizer`, and nothing else of its processor."""

    def __init__(self, processor):
        self.processor, self.tokenizer = processor, processor.tokenizer

    def __call__(self, seeds):
        content = [{"type": "image"}, {"type": "text", "text": "How many?"}]
        prompt = self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        images = [[noise((32, 32), seed)] for seed in seeds]
        batch = self.processor(text=[f"{prompt} 3"] * len(seeds), images=images, return_tensors="pt")
        return {**batch, "labels": batch["input_ids"].clone()}


def train(base, run, *, lora):
    """The folder `checkpoint-2` of a run that began from `base`."""
    import peft
    import transformers

    model = transformers.AutoModelForImageTextToText.from_pretrained(base)
    if lora:
        model = peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"]))
    trainer_for(model, Collator(transformers.AutoProcessor.from_pretrained(base)), run, max_steps=2).train()
    return run / "checkpoint-2"


def trainer_for(model, collator, run, **arguments):
    import transformers

    arguments = transformers.TrainingArguments(
        str(run),
        per_device_train_batch_size=2,
        learning_rate=0.1,
        use_cpu=True,
        remove_unused_columns=False,
        disable_tqdm=True,
        **arguments,
    )
    return transformers.Trainer(model, arguments, data_collator=collator, train_dataset=list(range(4)))
