// The JSON files of both kinds of model folder. What is read must read the same after it is written.
#include <tensorlab/speech/folder/model_json.hpp>
#include <tensorlab/speech/models/wav2vec2/hugging_face.hpp>

#include "harness.hpp"

void fuzz::run(std::string_view bytes) {
  namespace format = tensorlab::detail::model_folder;
  attempt([&] {
    format::Description description{folder(), {}};
    for (const char* name : {"model.json", "config.json", "vocab.json", "tokenizer_config.json",
                             "preprocessor_config.json", "added_tokens.json"}) {
      if (const std::string_view text = take_part(bytes); !text.empty()) description.add(name, text);
    }
    const bool is_own = description.files.contains("model.json");
    const auto parse = is_own ? format::own::parse : format::hugging_face::parse;
    const auto config = parse(description);
    if (config.output_frames(160000) < 0 || config.frame_samples() < 1) std::abort();
    const auto again = parse({"/", is_own ? format::own::describe(config) : format::hugging_face::describe(config)});
    if (again.vocabulary != config.vocabulary || again.features != config.features) std::abort();
  });
}
