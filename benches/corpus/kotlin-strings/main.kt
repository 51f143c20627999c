// Short-lived strings: log lines are formatted, split and parsed, words are counted, and JSON is written and read.
// Almost nothing outlives one trip of a loop.
var seed = 2463534242L

fun next(bound: Int): Int {
    seed = (seed * 6364136223846793005L + 1442695040888963407L)
    return ((seed ushr 33) % bound).toInt()
}

val syllables = listOf("ka", "lo", "mi", "ne", "su", "tar", "ve", "zon", "qui", "bra", "o", "el")

fun word(): String {
    var word = syllables[next(syllables.size)]
    repeat(next(3)) { word += syllables[next(syllables.size)] }
    return word
}

fun logLine(): String {
    val address = List(4) { next(256) }.joinToString(".")
    val time = listOf(next(24), next(60), next(60)).joinToString(":") { it.toString().padStart(2, '0') }
    val method = if (next(4) == 0) "POST" else "GET"
    return "$address [$time] $method /${word()}/${word()}?id=${next(100000)} ${200 + 100 * next(4)} ${next(9000)}"
}

fun logs(lines: Int): Int {
    val bytesBySection = HashMap<String, Int>()
    var digest = 0
    repeat(lines) {
        val fields = logLine().split(' ')
        val section = fields[3].substringBefore('?').split('/')[1].uppercase()
        val hour = fields[1].removeSurrounding("[", "]").substringBefore(':').toInt()
        bytesBySection[section] = (bytesBySection[section] ?: 0) + fields[5].toInt()
        if (fields[4].startsWith("4")) digest = digest * 31 + "$section@$hour".hashCode()
    }
    return digest + bytesBySection.entries.sumOf { it.key.length * it.value }
}

fun prose(sentences: Int): Int {
    var digest = 0
    repeat(sentences) {
        val sentence = List(6 + next(10)) { word() }.joinToString(" ").replaceFirstChar { it.uppercaseChar() } + "."
        val shuffled = sentence.dropLast(1).lowercase().split(" ").map { it.reversed() }.sorted().distinct()
        digest = digest * 31 + shuffled.joinToString("-").replace("ak", "<ak>").trim('<', '>').hashCode()
    }
    return digest
}

fun document(depth: Int): String = when (if (depth == 0) next(2) else 2 + next(2)) {
    0 -> next(1000000).toString()
    1 -> "\"${word()}\""
    2 -> List(1 + next(4)) { document(depth - 1) }.joinToString(",", "[", "]")
    else -> List(1 + next(4)) { "\"${word()}\":${document(depth - 1)}" }.joinToString(",", "{", "}")
}

class Reader(val text: String) {
    var at = 0

    fun value(): Any = when (text[at]) {
        '[' -> items(']') { value() }
        '{' -> items('}') { val key = string(); at++; key to value() }.toMap()
        '"' -> string()
        else -> number()
    }

    fun <T> items(close: Char, item: () -> T): List<T> = buildList {
        while (text[at++] != close) add(item())
    }

    fun string(): String {
        val end = text.indexOf('"', at + 1)
        return text.substring(at + 1, end).also { at = end + 1 }
    }

    fun number(): Int {
        val start = at
        while (text[at].isDigit()) at++
        return text.substring(start, at).toInt()
    }
}

fun json(documents: Int): Int {
    var digest = 0
    repeat(documents) { digest = digest * 31 + Reader(document(4)).value().toString().hashCode() }
    return digest
}

fun main() {
    println("logs ${logs(50000)}")
    println("prose ${prose(20000)}")
    println("json ${json(4000)}")
}
