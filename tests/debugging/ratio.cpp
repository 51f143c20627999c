// Divides by the number of its arguments.

namespace stats {

struct Sample {
    int total, count;

    int ratio() const {
        return total / count; // in ratio
    }
};

template <typename T> __attribute__((noinline)) T report(T count) {
    return Sample{700, count}.ratio(); // in report
}

} // namespace stats

int main(int argc, char **) {
    return stats::report(argc - 1) < 0; // in main
}
