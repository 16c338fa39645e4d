#include "readers_support.hpp"

using namespace schedlab;
using namespace schedlab::test;

TEST_CASE("every format reports the attributes that it does not use") {
  for (const auto& [file, from, to, expected_message] : std::vector<SampleEdit>{
           {"diamond-matrix.json", R"({"processors")", R"({"deadline": 9, "processors")", "not used: deadline"},
           {"diamond.dax", R"(id="b")", R"(id="b" memory="4")", "not used: job memory"},
           {"diamond.dax", R"(size="100"/>)", R"(size="100" transfer="false"/>)", "not used: uses transfer"},
           {"diamond.dax", R"(<parent ref="a")", R"(<parent ref="a" delay="3")", "not used: parent delay"},
           {"diamond.dax", "</job>", R"(<profile namespace="globus" key="maxtime">1</profile></job>)",
            "not used: profile globus::maxtime"},
           {"diamond.dax", "</job>", R"(<metadata key="time">1</metadata></job>)", "not used: metadata time"},
           {"diamond.dax", "</job>", R"(<uses file="x"/></job>)", "not used: <uses> without a link"},
           {"diamond.dax", "</adag>", "<transformation/></adag>", "not used: <transformation>"},
           {"diamond.dot", "size=5.5", "size=5.5, cost=3", "not used: node alpha, node cost"},
           {"diamond.dot", "root -> a", "root -> a [comm=3]", "not used: edge comm"},
           {"diamond.dot", "root -> a", "root -> a [label=3]", "not used: edge label"},
           {"diamond.dot", "root -> a", "root -> a [dir=back]", "not used: edge dir"},
           {"diamond.dot", "root -> a", "processors=4; root -> a", "not used: graph processors"},
           {"diamond-wfformat-1.2.json", R"("runtime": 3)", R"("runtime": 3, "priority": 9)", "not used: priority"},
           {"diamond-wfformat-1.5.json", R"("coreCount": 1.0)", R"("readBytes": 9)", "not used: readBytes"},
           {"diamond-wfformat-1.5.json", R"("sizeInBytes": 200)", R"("sizeInKB": 2)", "not used: sizeInKB"},
           {"diamond-wfformat-1.5.json", R"("metrics")", R"("machines")", "not used: machines"},
           {"diamond.stg", "     4\n     0", "4 2\n0", "textbook:workers=2"},
           {"diamond.stg", "2     1     0\n", "2 1 0 7\n", "not used: communication costs from the entry"},
           {"diamond.stg", "3     1     1\n", "3 2 1 5 1 6\n", "1 edge given again"},
           {"diamond.rec", "JobId: 2\n", "JobId: 2\nWorkerId: 3\nSubmitTime: 11\n",
            "not used: SubmitTime as a release time, WorkerId"},
           {"diamond.rec", "EndTime: 15.0\n", "", "1 record with only one of StartTime and EndTime"},
           {"diamond-graph-1.json", R"("data": [)", R"("data": [{"name": "x", "bytes": 1}, )", "not used: datum x"},
           {"diamond-graph-1.json", R"("bytes": 100)", R"("delay": 1)", "only on the machine `textbook`"},
           {"diamond-graph-1.json", R"("data")",
            R"("kernels": [{"name": "split"}, {"name": "work"}, {"name": "join"}, {"name": "idle"}], "data")",
            "not used: kernel idle"}}) {
    INFO(file << ": " << to);
    CHECK_THAT(join_notes(load_edited_sample(file, from, to)), ContainsSubstring(expected_message));
  }
}

TEST_CASE("a cost matrix refuses keys that state more of the problem, and accepts descriptive ones") {
  CHECK_THROWS_WITH(load_workload_spec(get_dialect_path("matrix-rates.json")),
                    ContainsSubstring("matrix-rates.json: bandwidth: a cost matrix has no such key"));
  for (const auto& [file, from, to, expected_message] : std::vector<SampleEdit>{
           {"diamond-matrix.json", R"({"processors")", R"({"Latency": 3, "processors")", "Latency: a cost matrix"},
           {"diamond-matrix.json", R"({"processors")", R"({"B": [[0, 2], [2, 0]], "processors")", "B: a cost matrix"},
           {"diamond-matrix.json", R"("comm": 4)", R"("comm": 4, "bytes": 8)", "unknown key 'bytes'"},
           {"diamond-matrix.json", R"("id": "b")", R"("id": "b", "release": 8)", "unknown key 'release'"}}) {
    CHECK_THROWS_WITH(load_edited_sample(file, from, to), ContainsSubstring(expected_message));
  }
  CHECK(load_edited_sample("diamond-matrix.json", R"({"processors")",
                           R"({"name": "x", "expected_rank": [1, 2], "processors")")
            .notes.empty());
}
