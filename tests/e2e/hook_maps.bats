#!/usr/bin/env bats
# Maps as hooks use them, their dumps, and what is said when they are full.
# shellcheck disable=SC2154
load common
load scripts

@test "map helpers give the kernel's results" {
	script <<-'END'
		MAP(hash, HASH, int, long, 2); MAP(array, ARRAY, int, long, 2);
		LIST(queue, QUEUE, 2); LIST(stack, STACK, 2);
		long results[20];
		#define TRY(r) do { int a = 1, b = 2, c = 3, i = 0; long v = 7; u64 x = 5, y = 6, got = 0; \
			r[i++] = bpf_map_update_elem(&hash, &a, &v, BPF_EXIST); r[i++] = bpf_map_update_elem(&hash, &a, &v, BPF_NOEXIST); \
			r[i++] = bpf_map_update_elem(&hash, &a, &v, BPF_NOEXIST); r[i++] = bpf_map_update_elem(&hash, &b, &v, BPF_ANY); \
			r[i++] = bpf_map_update_elem(&hash, &c, &v, BPF_ANY); r[i++] = bpf_map_delete_elem(&hash, &c); \
			r[i++] = bpf_map_delete_elem(&hash, &a) + bpf_map_delete_elem(&hash, &b); r[i++] = !bpf_map_lookup_elem(&hash, &a); \
			r[i++] = bpf_map_update_elem(&array, &c, &v, BPF_ANY); r[i++] = bpf_map_delete_elem(&array, &a); \
			r[i++] = !bpf_map_lookup_elem(&array, &c); r[i++] = bpf_map_peek_elem(&queue, &got); \
			bpf_map_push_elem(&queue, &x, 0); bpf_map_push_elem(&queue, &y, 0); r[i++] = bpf_map_push_elem(&queue, &y, 0); \
			bpf_map_pop_elem(&queue, &got); r[i++] = got; bpf_map_pop_elem(&queue, &got); \
			bpf_map_push_elem(&stack, &x, 0); bpf_map_push_elem(&stack, &y, 0); \
			bpf_map_pop_elem(&stack, &got); r[i++] = got; bpf_map_pop_elem(&stack, &got); } while (0)
		ON_CALL { TRY(results); }
		static void show(void) { for (int i = 0; i < 15; i++) printf("%d%c", (int)results[i], " \n"[i == 14]); }
		HOOK("record_end") end(void) { show(); memset(results, 1, sizeof(results)); TRY(results); show(); }
	END
	succeeds "$CALLS" numbered 1
	assert_equal "${lines[0]}" "-2 0 -17 0 -7 -2 0 1 -7 -22 1 -2 -7 5 6"
	assert_equal "${lines[1]}" "${lines[0]}"
}

@test "a store through a looked-up pointer reaches every kind of map" {
	script <<-'END'
		MAP(hash, HASH, int, u64, 4); MAP(array, ARRAY, int, u64, 4); MAP(lru, LRU_HASH, int, u64, 4096);
		MAP(each, PERCPU_HASH, int, u64, 4);
		u64 seen;
		static u64 get(void *map) { u64 *p = bpf_map_lookup_elem(map, &(int){ 1 }); return p ? *p : 0; }
		ON_CALL { seen = get(&hash) + get(&array) + get(&lru) + get(&each); }
		HOOK("record_start") start(void)
		{
			int key = 1;
			void *maps[] = { &hash, &array, &lru, &each };
			u64 *values[3];
			for (int i = 0; i < 4; i++)
				bpf_map_update_elem(maps[i], &key, &(u64){ 9 }, BPF_ANY);
			for (int i = 0; i < 3; i++)
				values[i] = bpf_map_lookup_elem(maps[i], &key);
			*values[0] = 1, *values[1] = 20, *values[2] = 300;
			for (int cpu = 0; cpu < hookrec_cpu_count(); cpu++)
				*(u64 *)bpf_map_lookup_percpu_elem(&each, &key, cpu) = 4000;
			printf("%d ", values[0] == bpf_map_lookup_elem(&hash, &key) && *values[0] == 1);
		}
		HOOK("record_end") end(void) { printf("%llu\n", seen); }
	END
	succeeds "$CALLS" numbered 1
	assert_equal "$output" "1 4321"
	assert_contains "$stderr" "'each' is per-CPU"
}

@test "a hook's stores lose none of a program's changes to the same value" {
	script <<-'END'
		struct value { u32 kernel, hook; };
		MAP(shared, HASH, int, struct value, 1);
		static int key, turns;
		ON_CALL { struct value *v = bpf_map_lookup_elem(&shared, &(int){ 0 }); if (v) __sync_fetch_and_add(&v->kernel, 1); }
		HOOK("record_start") start(void) { bpf_map_update_elem(&shared, &key, &(struct value){ 0 }, BPF_ANY); }
		HOOK("interval/100us") often(void) { struct value *v = bpf_map_lookup_elem(&shared, &key); usleep(50); v->hook++; turns++; }
		HOOK("record_end") end(void)
		{ struct value *v = bpf_map_lookup_elem(&shared, &key); printf("%u %d\n", v->kernel, turns && v->hook == turns); }
	END
	succeeds "$CALLS" numbered 300000
	assert_equal "$output" "300000 1"
}

@test "hooks walk, change and clear maps" {
	script <<-'END'
		MAP(squares, HASH, u64, u64, 100); MAP(calls, PERCPU_ARRAY, int, u64, 1);
		ON_CALL {
			u64 square = n * n, *count = bpf_map_lookup_elem(&calls, &(int){ 0 });
			bpf_map_update_elem(&squares, &n, &square, BPF_ANY);
			if (count) ++*count;
		}
		static long thin(void *map, const u64 *key, u64 *value, void *ctx)
		{ if (*key % 2) bpf_map_delete_elem(map, key); else ++*value; return 0; }
		HOOK("record_end") end(void)
		{
			u64 key, sum = 0;
			printf("%ld\n", bpf_for_each_map_elem(&squares, thin, NULL, 0));
			for (void *from = NULL; !bpf_map_get_next_key(&squares, from, &key); from = &key)
				sum += *(u64 *)bpf_map_lookup_elem(&squares, &key);
			printf("%llu\n", sum);
			hookrec_print_map(&squares);
			hookrec_map_sum(&calls, &(int){ 0 }, &sum);
			printf("%llu %d %d\n", sum, hookrec_map_clear(&squares), hookrec_map_clear(&calls));
			hookrec_print_map(&squares);
			hookrec_print_map(&calls);
		}
	END
	succeeds "$CALLS" numbered 6
	assert_output <<-'END'
		6
		23
		squares[4]: 17
		squares[2]: 5
		squares[0]: 1
		6 0 0
		squares: empty
		calls[0]: 0
	END
}

@test "hooks reach maps in maps, and dumps show them" {
	script <<-'END'
		struct inner { __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 1); __type(key, int); __type(value, long); }
			first SEC(".maps"), second SEC(".maps");
		struct { __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS); __uint(max_entries, 4); __type(key, int);
			 __array(values, struct inner); } outer SEC(".maps") = { .values = { &first } };
		static long *slot(int which) { void *map = bpf_map_lookup_elem(&outer, &which); return map ? bpf_map_lookup_elem(map, &(int){ 0 }) : NULL; }
		ON_CALL { long *count = slot(n % 3); if (count) ++*count; }
		HOOK("record_start") start(void) { bpf_map_update_elem(&outer, &(int){ 2 }, &second, BPF_ANY); *slot(2) = 100; }
	END
	succeeds "$CALLS" numbered 7
	assert_contains "$output" $'outer[0][0]: 3\n\nouter[2][0]: 102'
	assert_contains "$output" "second[0]: 102"
}

@test "perf's forms copy values, and mind the size of the caller's variable" {
	script <<-'END'
		struct bpf_map_def SEC("maps") old = { .type = BPF_MAP_TYPE_HASH, .key_size = 4, .value_size = 8, .max_entries = 4 };
		HOOK("record_end") end(void *ctx)
		{
			int key = 3, small = 5, next;
			u64 wide = -1;
			printf("%d", jit_helper__map_update_elem(ctx, &old, &key, &small, 0));
			printf(" %d", perf_map_lookup_elem(ctx, &old, &key, &wide));
			printf(" %llu %d", wide, perf_map_get_next_key(ctx, &old, &(int){ -1 }, &next));
			printf(" %d %d", next, jit_helper__map_lookup_elem(ctx, &old, &small, &wide));
			printf(" %d", jit_helper__map_pin(ctx, &old, "bpffs/old"));
			printf(" %d %d\n", jit_helper__map_get("bpffs/old") > 2, perf_map_get("bpffs/none"));
		}
	END
	mkdir bpffs
	# shellcheck disable=SC2016
	run --separate-stderr unshare -m sh -c 'mount -t bpf bpf bpffs && "$0" -q -e s.c true' "$HOOKREC"
	assert_status 0
	assert_equal "$output" "0 0 5 0 3 -2 0 1 -2"
}

@test "a map used too early, and something that is no map, are named" {
	script <<<'MAP(counts, HASH, int, int, 1); HOOK("setup") early(void) { bpf_map_lookup_elem(&counts, &(int){ 0 }); }'
	fails_with "used the map 'counts' before it exists" true
	script <<<'int plain; HOOK("record_end") wrong(void) { bpf_map_lookup_elem(&plain, &plain); }'
	fails_with "hook 'wrong' (perfhook:record_end) passed something that is no map" true
}

@test "a pointer into a hash map that outlives record_start is named" {
	script <<-'END'
		MAP(hash, HASH, int, int, 1);
		static int key, *kept;
		HOOK("record_start") start(void) { bpf_map_update_elem(&hash, &key, &key, 0); kept = bpf_map_lookup_elem(&hash, &key); }
		HOOK("record_end") end(void) { printf("%d\n", *kept); }
	END
	fails_with "look the key up again" true
}

typed_maps() {
	script <<-'END'
		enum state { IDLE, BUSY };
		struct who { int id; char name[12]; };
		struct what { enum state state; s8 delta : 3; bool on; u16 pair[2]; };
		MAP(people, HASH, struct who, struct what, 8);
		MAP(counts, PERCPU_HASH, u32, u32, 8);
		struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 1); __uint(key_size, 3); __uint(value_size, 8); } raw SEC(".maps");
		long total;
		ON_CALL {
			u32 key = n > 0, *count = bpf_map_lookup_elem(&counts, &key);
			if (count) ++*count; else bpf_map_update_elem(&counts, &key, &(u32){ 1 }, BPF_ANY);
			total--;
		}
		HOOK("record_start") fill(void)
		{
			bpf_map_update_elem(&people, &(struct who){ 2, "=1,\"\033[m\xff" }, &(struct what){ BUSY, -2, true, { 1, 2 } }, 0);
			bpf_map_update_elem(&people, &(struct who){ -1, "é\\" }, &(struct what){ 7 }, 0);
			bpf_map_update_elem(&raw, "\x01\x02\xab", &(u64){ 255 }, 0);
		}
	END
}

@test "a script with no output hook gets a sorted text dump, summed over the CPUs" {
	typed_maps
	# shellcheck disable=SC2016
	succeeds sh -c 'for cpu in 0 $(($(nproc) - 1)); do taskset -c $cpu "$0" numbered 4; done' "$CALLS"
	assert_output <<-'END'
		total: -8

		counts[1]: 6
		counts[0]: 2

		people[id=-1, name="é\\"]: {state=7, delta=0, on=false, pair=[0, 0]}
		people[id=2, name="=1,\"\x1b[m\xff"]: {state=BUSY, delta=-2, on=true, pair=[1, 2]}

		raw[01 02 ab]: 0xff
	END
	succeeds --dump-maps=none true
	assert_equal "$output" ""
}

@test "the JSON dump parses, and the CSV dump is quoted and safe" {
	need_tool jq
	typed_maps
	succeeds --dump-maps=json "$CALLS" numbered 4
	assert_lacks "$output" $'\033'
	assert_equal "$(jq -c '[.total, .counts, .people[1], .raw[0]]' <<<"$output")" \
		'[-4,[{"key":1,"value":3},{"key":0,"value":1}],{"key":{"id":2,"name":"=1,\"\u001b[mÿ"},"value":{"state":"BUSY","delta":-2,"on":true,"pair":[1,2]}},{"key":"01 02 ab","value":"0xff"}]'
	succeeds --dump-maps=csv "$CALLS" numbered 4
	assert_contains "$output" "map,key.id,key.name,value.state,value.delta,value.on,value.pair[0],value.pair[1]"
	assert_contains "$output" "people,2,\"'=1,\"\"\\x1b[m\\xff\",\"BUSY\",-2,true,1,2"
	assert_contains "$output" $'map,key,value\ncounts,1,3\ncounts,0,1'
}

@test "a large map is dumped whole" {
	script <<<'MAP(big, HASH, u64, u64, 200000); ON_CALL { bpf_map_update_elem(&big, &n, &n, BPF_ANY); }'
	"$HOOKREC" -q -e s.c --dump-maps=csv "$CALLS" numbered 200000 | tail -n +2 >got
	seq 199999 -1 0 | sed 's/.*/big,&,&/' | cmp - got
}

@test "each map that was full is named, with the count" {
	script <<-'END'
		MAP(small, HASH, u64, u64, 10); MAP(exact, HASH, u64, u64, 25); MAP(lru, LRU_HASH, u64, u64, 4);
		MAP(drained, HASH, u64, u64, 20); LIST(queue, QUEUE, 24);
		ON_CALL {
			bpf_map_update_elem(&small, &n, &n, BPF_ANY);
			bpf_map_update_elem(&exact, &n, &n, BPF_NOEXIST);
			bpf_map_update_elem(&exact, &n, &n, BPF_NOEXIST);
			bpf_map_update_elem(&lru, &n, &n, BPF_ANY);
			bpf_map_update_elem(&drained, &n, &n, BPF_ANY);
			bpf_map_push_elem(&queue, &n, 0);
		}
		HOOK("record_end") end(void) { hookrec_map_clear(&drained); }
	END
	succeeds "$CALLS" numbered 25
	assert_contains "$stderr" "map 'small' was full and lost 15 updates; raise its max_entries above 10"
	assert_contains "$stderr" "map 'drained' was full and lost 5 updates"
	assert_contains "$stderr" "map 'queue' was full and lost 1 update;"
	assert_contains "$stderr" "LRU map 'lru'"
	assert_lacks "$stderr" exact
}

@test "a full map is named when a subprogram is handed it" {
	script <<-'END'
		MAP(small, HASH, u64, u64, 10); MAP(large, HASH, u64, u64, 100);
		static __noinline void put(void *map, u64 n) { bpf_map_update_elem(map, &n, &n, BPF_ANY); }
		ON_CALL { put(&small, n); put(&large, n); }
	END
	succeeds "$CALLS" numbered 25
	assert_contains "$stderr" "'put' lost 15 of its writes"
	assert_contains "$stderr" "map 'small' is full"
	assert_lacks "$stderr" large
}
