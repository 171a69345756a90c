"""Texts on which a count by characters goes wrong."""

import base64
import json
import random
import string
import textwrap
import uuid

_ENGLISH = (
    "The build failed again this morning, so I read through the log before changing anything. The compiler could not "
    "find a header that we moved last week. I have updated the include path and added a test for the missing case.\n"
)
PROSE = {
    "English": _ENGLISH,
    "Chinese": (
        "今天早上构建又失败了，所以我先把日志从头到尾看了一遍。编译器找不到我们上周移动过的头文件。"
        "我已经更新了搜索路径，并且为遗漏的情况补充了测试。窗外下着小雨，同事们陆续回家吃晚饭。\n"
    ),
    "traditional Chinese": (
        "今天早上建置又失敗了，所以我先把記錄從頭到尾看了一遍。編譯器找不到我們上週搬動過的標頭檔。\n"
    ),
    "Japanese": (
        "今朝もビルドが失敗したので、何かを変更する前にログを最後まで読みました。先週移動したヘッダーを"
        "コンパイラが見つけられなかったようです。検索パスを直して、抜けていた場合のテストを追加しました。\n"
    ),
    "Korean": (
        "오늘 아침에 빌드가 또 실패해서 무엇을 바꾸기 전에 로그를 끝까지 읽었습니다. 지난주에 옮긴 헤더를 컴파일러가 "
        "찾지 못했습니다. 검색 경로를 고치고 빠진 경우에 대한 테스트를 추가했습니다.\n"
    ),
    "Russian": (
        "Сегодня утром сборка снова упала, поэтому я сначала прочитал весь журнал. Компилятор не нашёл заголовок, "
        "который мы перенесли на прошлой неделе. Я исправил путь и добавил тест.\n"
    ),
    "Arabic": "فشل البناء مرة أخرى هذا الصباح، لذلك قرأت السجل كاملا قبل أن أغير أي شيء. لم يجد المترجم الملف.\n",
    "Thai": "เช้านี้การสร้างโปรแกรมล้มเหลวอีกครั้ง ฉันจึงอ่านบันทึกทั้งหมดก่อนที่จะแก้ไขอะไร ตัวแปลภาษาหาไฟล์ที่เราย้ายไม่พบ\n",
    "Hindi": "आज सुबह बिल्ड फिर से विफल हो गया, इसलिए मैंने कुछ भी बदलने से पहले पूरा लॉग पढ़ा। कंपाइलर को फ़ाइल नहीं मिली।\n",
    "German": (
        "Heute Morgen ist der Build wieder fehlgeschlagen, deshalb habe ich zuerst das ganze Protokoll gelesen. Der "
        "Übersetzer konnte eine Datei nicht finden, die wir letzte Woche verschoben haben.\n"
    ),
}


def hard_texts() -> dict[str, str]:
    chance = random.Random(7)

    def drawn(alphabet: str) -> str:
        return "".join(chance.choices(alphabet, k=4000))

    def between(first: int, last: int) -> str:
        return drawn("".join(map(chr, range(first, last + 1))))

    def blob(size: int) -> str:
        return base64.b64encode(chance.randbytes(size)).decode()

    records = [
        {"id": index, "name": chance.choice(_ENGLISH.split()), "at": [chance.randrange(999), chance.random() < 0.5]}
        for index in range(200)
    ]
    return {name: text * 20 for name, text in PROSE.items()} | {
        "shuffled common Chinese": drawn("的一是不了人我在有他这中大来上国个到说们为子和你地出道也时年"),
        "random Chinese": between(0x4E00, 0x9FFF),
        "rare Chinese": between(0x3400, 0x4DBF),
        "rarest Chinese": between(0x20000, 0x2A6DF),
        "random kana": between(0x3041, 0x30FA),
        "random Hangul": between(0xAC00, 0xD7A3),
        "emoji": between(0x1F300, 0x1F64F),
        "hex": chance.randbytes(2000).hex(),
        "upper-case hex": chance.randbytes(2000).hex().upper(),
        "base64": blob(3000),
        "base64 of prose": base64.b64encode(_ENGLISH.encode() * 20).decode(),
        "blobs in prose": "".join(f"{_ENGLISH}{blob(90)} {chance.randbytes(20).hex()}\n" for _ in range(20)),
        "UUIDs": "\n".join(str(uuid.UUID(bytes=chance.randbytes(16))) for _ in range(100)),
        "digits": drawn(string.digits),
        "decimals": ",".join(f"{chance.uniform(-999, 999):.4f}" for _ in range(500)),
        "random letters": drawn(string.ascii_lowercase),
        "random punctuation": drawn(string.punctuation),
        "Morse": " ".join(textwrap.wrap(drawn(".-"), 4)),
        "aligned DNA": drawn("acgt-"),
        "random whitespace": drawn(" \t\n"),
        "minified JSON": json.dumps(records, separators=(",", ":")),
        "escaped Chinese in JSON": json.dumps(PROSE["Chinese"] * 10),
    }
