#ifndef _WIN32

#include <boost/test/unit_test.hpp>
#include <chrono>
#include <memory>
#include <mka/internal/message_channel.hpp>
#include <optional>
#include <string>

namespace message_channel_test {
namespace {

using namespace mka;
using namespace mka::detail;
using namespace std::chrono_literals;

constexpr auto long_timeout = 60s;

std::shared_ptr<Process> start_peer(const std::string& shell_line) {
  return std::make_shared<Process>(ProcessOptions{
      .shell_line = shell_line, .input = ProcessInput::piped, .output = ProcessOutput::piped});
}

std::string receive_text(MessageChannel& channel) {
  const Bytes message = channel.receive(long_timeout).value();
  return {reinterpret_cast<const char*>(message.data()), message.size()};
}

bool is_corruption_error(const Error& error) { return error.kind() == ErrorKind::damaged; }

}  // namespace

BOOST_AUTO_TEST_SUITE(message_channel)

BOOST_AUTO_TEST_CASE(messages_arrive_complete_and_in_order_without_keep_alives) {
  MessageChannel channel(start_peer("cat"));
  const std::string large(300'000, 'x');
  channel.send(std::as_bytes(std::span(large)));
  channel.send_keep_alive();
  channel.send(std::as_bytes(std::span("ab", 2)));
  BOOST_TEST(receive_text(channel) == large);
  BOOST_TEST(receive_text(channel) == "ab");
}

BOOST_AUTO_TEST_CASE(a_timeout_stops_the_peer) {
  MessageChannel channel(start_peer("cat"));
  BOOST_TEST(!channel.receive(1ms));
  BOOST_TEST(channel.has_timed_out());
  // Without a timeout, this returns only because the peer has ended.
  BOOST_TEST(!channel.receive());
}

BOOST_AUTO_TEST_CASE(a_truncated_frame_is_the_end_of_the_channel) {
  for (const std::string frame : {R"(\003\000)", R"(\003\000\000\000ab)"}) {
    MessageChannel channel(start_peer(R"(printf '\001\000\000\000a)" + frame + "'; exit 3"));
    BOOST_TEST(receive_text(channel) == "a");
    BOOST_TEST(!channel.receive(long_timeout));
    BOOST_TEST(!channel.has_timed_out());
    BOOST_TEST(channel.stop(long_timeout).value().to_string() == "exit code 3");
  }
}

BOOST_AUTO_TEST_CASE(an_oversized_frame_fails_after_the_messages_before_it) {
  MessageChannel channel(start_peer(R"(printf '\001\000\000\000a\001\000\000\020'; cat)"));
  BOOST_TEST(receive_text(channel) == "a");
  BOOST_CHECK_EXCEPTION(channel.receive(long_timeout), Error, is_corruption_error);
}

BOOST_AUTO_TEST_CASE(a_trailer_is_appended_to_its_message) {
  MessageChannel channel(start_peer(R"(printf '\001\000\000\000abc\001\000\000\000de')"),
                         {.get_trailer_size = [](ByteSpan /*message*/) { return 2U; }});
  BOOST_TEST(receive_text(channel) == "abc");
  BOOST_TEST(!channel.receive(long_timeout));
}

BOOST_AUTO_TEST_CASE(a_message_with_a_response_is_not_queued) {
  const auto respond = [](ByteSpan message) {
    return message.size() == 1 ? std::optional(Bytes(2, message[0])) : std::nullopt;
  };
  MessageChannel channel(start_peer("cat"), {.respond = respond});
  channel.send(std::as_bytes(std::span("a", 1)));
  BOOST_TEST(receive_text(channel) == "aa");
}

BOOST_AUTO_TEST_CASE(error_encoding_preserves_every_field) {
  const Error error = decode_error(
      encode_error({ErrorKind::incompatible, "cause", {"Next", Advice::migrate}, "a.mks"}));
  BOOST_CHECK(error.kind() == ErrorKind::incompatible);
  BOOST_CHECK(error.advice() == Advice::migrate);
  BOOST_TEST(error.cause() == "cause");
  BOOST_TEST(error.next_step() == "Next");
  BOOST_TEST(error.file() == "a.mks");
}

BOOST_AUTO_TEST_CASE(a_malformed_error_is_rejected) {
  const Bytes valid = encode_error({ErrorKind::usage, "cause", "Next", "a.mks"});
  for (std::size_t size = 0; size < valid.size(); ++size)
    BOOST_CHECK_EXCEPTION(decode_error(ByteSpan(valid).first(size)), Error, is_corruption_error);
  for (const std::size_t enum_index : {0U, 1U}) {
    Bytes bytes = valid;
    bytes[enum_index] = std::byte{200};
    BOOST_CHECK_EXCEPTION(decode_error(bytes), Error, is_corruption_error);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace message_channel_test

#endif
