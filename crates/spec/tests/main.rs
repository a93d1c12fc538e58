mod gpt2;
mod readers;
