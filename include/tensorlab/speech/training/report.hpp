// report.html: a training run on one page.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/training/history.hpp"
#include "tensorlab/train/html.hpp"

namespace tensorlab::detail::report {

inline std::string escaped(std::string_view text) { return html::escaped(printable(text)); }

inline constexpr std::string_view head = R"(<!DOCTYPE html>
<meta charset="utf-8"><meta name="generator" content="tensorlab">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --ink: #1c2330; --soft: #5d6878; --line: #dde2ea; --page: #fff; --a: #1f62c9; --b: #c4500c }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --soft: #9aa5b5; --line: #333b48; --page: #14181f; --a: #74abff; --b: #ffa05c }
}
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page); max-width: 1000px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.5em; margin-bottom: .2em } h2 { font-size: 1.15em; margin: 1.8em 0 .6em }
p { margin: .3em 0 } .soft { color: var(--soft) }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 380px), 1fr)); gap: 1.2em 2em; margin-top: 1.5em }
figure { margin: 0 } figcaption span { margin-left: .8em; font-size: .9em } svg { width: 100%; max-width: 490px }
svg text { fill: var(--soft); font-size: 11px } .grid { stroke: var(--line) }
.s0 { color: var(--a) } .s1 { color: var(--b) } .faint { opacity: .55 }
polyline { fill: none; stroke: currentColor; stroke-width: 1.6 } circle { fill: currentColor }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .9em; text-align: right; border-bottom: 1px solid var(--line) }
th:first-child, td:first-child { text-align: left; padding-left: 0 } th, td + td { white-space: nowrap }
.scroll, pre { overflow-x: auto } pre { margin: .2em 0 1em } .sample { margin-bottom: 1.8em }
.sample img { display: block; width: 100%; height: 130px }
.track { position: relative; height: 1.7em; border-bottom: 1px solid var(--line) }
.track span { position: absolute; top: 0; bottom: 0; padding: .15em 0 0 3px; box-sizing: border-box; overflow: hidden;
              white-space: nowrap; font-size: .85em; border-left: 2px solid }
</style>
)";

inline std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string text;
  for (const auto& row : rows) {
    const char* cell = text.empty() ? "<th>" : "<td>";
    text += "<tr>";
    for (const std::string& value : row) text += cell + escaped(value);
    text += '\n';
  }
  return "<div class='scroll'><table>" + text + "</table></div>\n";
}

inline bool leads_with_cer(const History& run) {
  return !run.epochs.empty() && run.epochs.back().valid && run.epochs.back().valid->scored.leads_with_cer();
}

inline std::string charts(const History& run) {
  html::Series steps{"steps", {}, false}, rate{"", {}, false}, loss{"epoch mean", {}}, wer{"WER", {}}, cer{"CER", {}},
      speed;
  for (const History::Steps& some : run.steps) {
    steps.points.emplace_back(some.progress, some.loss);
    rate.points.emplace_back(some.progress, some.lr);
  }
  rate.points.emplace(rate.points.begin(), 0, 0);  // keeps the axis linear
  for (const speech::EpochReport& epoch : run.epochs) {
    const double x = run.epochs_until(epoch);
    loss.points.emplace_back(x, epoch.loss);
    speed.points.emplace_back(x, epoch.audio_seconds_per_second);
    if (!epoch.valid) continue;
    wer.points.emplace_back(x, 100 * epoch.valid->scored.wer());
    cer.points.emplace_back(x, 100 * epoch.valid->scored.cer());
  }
  std::vector errors{wer, cer};
  if (leads_with_cer(run)) std::ranges::reverse(errors);
  return message("<div class='charts'>", html::chart("Loss for each label", {steps, loss}, run.planned_epochs),
                 wer.points.empty() ? "" : html::chart("Validation errors, %", errors, run.planned_epochs),
                 html::chart("Seconds of audio a second", {speed}, run.planned_epochs),
                 html::chart("Learning rate", {rate}, run.planned_epochs), "</div>\n");
}

/// Each word reaches to the next, so that there is room to read it.
inline std::string track(const History::Sample& sample, const std::vector<speech::Word>& words, const char* style) {
  const auto place = [&](double time) { return 100 * (time - sample.begin) / sample.seconds; };
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const speech::Word& word = words[i];
    const double stop = i + 1 < words.size() ? place(words[i + 1].begin) : 100;
    text += message("<span style='left:", fixed(place(word.begin), 2), "%;width:", fixed(stop - place(word.begin), 2),
                    "%' title='", escaped(word.text), ": ", fixed(word.begin, 2), " to ", fixed(word.end, 2), " s'>",
                    escaped(word.text), "</span>");
  }
  return message("<div class='track ", style, "'>", text, "</div>");
}

inline std::string samples(const History& run) {
  if (run.samples.empty()) return {};
  std::string text =
      "<h2>Samples</h2><p class='soft'>Log-mel spectrograms after the last epoch, above the "
      "<span class='s0'>aligned transcript</span> and <span class='s1'>what the model heard</span>.</p>\n";
  for (const History::Sample& sample : run.samples) {
    text +=
        message("<div class='sample'><p class='soft'>", escaped(sample.name), ", ", fixed(sample.seconds, 2),
                " s</p><img alt='spectrogram' src='", html::heat_map(sample.spectrogram), "'>",
                track(sample, sample.said.words, "s0"), track(sample, sample.heard.words, "s1"),
                "<p><span class='s0'>said</span> ", escaped(sample.reference), "</p><p><span class='s1'>heard</span> ",
                escaped(sample.heard.text), "</p>",
                sample.said.error.empty() ? "" : "<p class='soft'>" + escaped(sample.said.error) + "</p>", "</div>\n");
  }
  return text;
}

inline std::string page(const History& run) {
  std::vector<std::vector<std::string>> corpora{{"Manifest", "Utterances", "Skipped", "Audio", "Weight"}};
  for (const History::Corpus& corpus : run.corpora) {
    corpora.push_back({corpus.path, message(corpus.utterances), message(corpus.skipped), clock_time(corpus.seconds),
                       message(corpus.weight)});
  }
  std::vector<std::vector<std::string>> epochs{
      {"Epoch", "Loss", "WER", "CER", "Audio s/s", "Waited for input", "Time", "Steps skipped"}};
  for (const speech::EpochReport& epoch : run.epochs) {
    epochs.push_back({message(epoch.epoch, epoch.stopped_at_step ? message(", to step ", *epoch.stopped_at_step) : ""),
                      fixed(epoch.loss, 4), epoch.valid ? percent(epoch.valid->scored.wer()) : "",
                      epoch.valid ? percent(epoch.valid->scored.cer()) : "", fixed(epoch.audio_seconds_per_second, 1),
                      percent(epoch.input_wait), clock_time(epoch.seconds), message(epoch.skipped_steps)});
  }
  for (std::size_t i = 0; leads_with_cer(run) && i < epochs.size(); ++i) std::swap(epochs[i][2], epochs[i][3]);
  const bool is_scored = !run.epochs.empty() && run.epochs.back().valid;
  return as_text(message(
      head, "<title>Training ", escaped(run.model), "</title>\n<h1>Training ", escaped(run.model), "</h1>\n<p>",
      run.epochs.empty() ? "" : escaped(run.epochs.back().string()), "</p><p class='soft'>",
      run.epochs.empty() ? 0 : std::floor(100 * run.epochs_until(run.epochs.back())) / 100, " of ",
      count_of(run.planned_epochs, "epoch"), ", ", run.classes, " classes; ",
      run.ending.empty() ? "not finished" : escaped(run.ending),
      run.kept_epoch > 0 ? message(" with the weights of epoch ", run.kept_epoch) : "",
      run.gives_only_blanks ? ", but it gives only blanks" : "", "</p>\n", charts(run), samples(run),
      is_scored ? "<h2>Validation</h2><pre>" + html::escaped(run.epochs.back().valid->string()) + "</pre>\n" : "",
      "<h2>Corpora</h2>", table(corpora), "<h2>Epochs</h2>", table(epochs)));
}

}  // namespace tensorlab::detail::report
