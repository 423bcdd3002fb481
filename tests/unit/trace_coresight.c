/* CoreSight's frames and header. */
#include "tests/support/etm_encoder.h"
#include "tests/support/unit.h"
#include "trace/decode/coresight/frames.h"
#include "trace/decode/coresight/sources.h"

TEST(frames_give_each_source_its_bytes)
{
	static const uint8_t ids[] = { 0x10, 0x11, 0x6f };

	for (uint64_t round = 1; round <= 300; round++) {
		struct hr_buf sources[3] = { 0 };
		HR_AUTO_BUF struct hr_buf frames = { 0 };
		uint64_t seed = round;
		size_t done[3] = { 0 };
		uint8_t id = 0;

		HR_ARRAY_FOR_EACH(source, sources)
			for (size_t left = random_below(&seed, 60); left; left--)
				hr_buf_add_char(source, random_next(&seed));
		etm_format((const struct hr_buf *[]){ &sources[0], &sources[1], &sources[2] }, ids,
			   3, &frames);
		for (size_t at = 0; at < frames.size; at += HR_ETM_FRAME_SIZE) {
			struct hr_etm_frame frame;

			hr_etm_frame_unpack((uint8_t *)frames.data + at, &id, &frame);
			for (size_t i = 0; i < frame.count * 3; i++)
				if (frame.ids[i / 3] == ids[i % 3])
					assert_int_equal(
						frame.bytes[i / 3],
						(uint8_t)sources[i % 3].data[done[i % 3]++]);
		}
		for (size_t i = 0; i < 3; i++) {
			assert_int_equal(done[i], sources[i].size);
			hr_buf_deinit(&sources[i]);
		}
	}
}

static struct hr_error *parse(const uint64_t *words, size_t count)
{
	struct hr_etm_sources sources = { 0 };
	struct hr_error *error = hr_etm_sources_parse(words, count, &sources);

	HR_VEC_DEINIT(&sources.list);
	return error;
}

TEST(a_bad_header_is_refused_with_its_reason)
{
	uint64_t words[] = { 1, 1, 0, HR_ETM4_MAGIC, 0, 7, 0, 0x10, 0, 0, 0, 0, 0 };
	size_t count = HR_ARRAY_SIZE(words);

	assert_ok(parse(words, count));
	for (size_t cut = 0; cut < count; cut++)
		assert_fails_with(parse(words, cut), "CoreSight header");
	words[5] = UINT64_MAX / 4;
	assert_fails_with(parse(words, count), "damaged");
	words[3] = HR_ETM3_MAGIC;
	assert_fails_with(parse(words, count), "ETMv3");
	words[0] = 3;
	assert_fails_with(parse(words, count), "version 3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_give_each_source_its_bytes),
		cmocka_unit_test(a_bad_header_is_refused_with_its_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
