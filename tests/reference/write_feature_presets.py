"""Writes feature-presets.safetensors: what torchaudio and transformers make of the samples in features.safetensors."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torchaudio import functional, transforms
from torchaudio.compliance import kaldi
from transformers import ParakeetFeatureExtractor, WhisperFeatureExtractor

HERE = Path(__file__).parent
samples = load_file(HERE / "features.safetensors")["samples"]
# Kaldi removes this offset from each frame.
shifted = (samples + 0.05).double()[None]

nemo = ParakeetFeatureExtractor()(samples.numpy(), sampling_rate=16000, return_tensors="pt")
whisper = WhisperFeatureExtractor()(samples.numpy(), sampling_rate=16000, padding="longest", return_tensors="pt")
slaney = transforms.MelSpectrogram(
    16000, 512, 400, 160, f_min=300, f_max=7000, n_mels=20, center=False, norm="slaney", mel_scale="slaney"
)
band = transforms.MelSpectrogram(16000, 512, 400, 160, f_min=100, f_max=3800, n_mels=20, pad_mode="constant")
features = {
    "kaldi": kaldi.fbank(32768 * shifted, num_mel_bins=80),
    "icefall": kaldi.fbank(shifted, num_mel_bins=23, snip_edges=False, high_freq=-400),
    "kaldi-hamming": kaldi.fbank(
        32768 * shifted,
        num_mel_bins=23,
        sample_frequency=11025,
        window_type="hamming",
        preemphasis_coefficient=0.5,
        round_to_power_of_two=False,
        frame_length=20,
        frame_shift=25,
        snip_edges=False,
    ),
    "nemo": nemo.input_features[0][nemo.attention_mask[0].bool()],
    "whisper": whisper.input_features[0].T,
    "slaney": torch.log(slaney(samples) + 1e-9).T,
    "band": torch.log(band(functional.preemphasis(samples, 0.9)) + 1e-6).T * 0.25 - 2,
}
save_file(
    {name: values.float().contiguous() for name, values in features.items()}, HERE / "feature-presets.safetensors"
)
