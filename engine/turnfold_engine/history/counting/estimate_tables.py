"""The estimate's tables, in hundredths of a token.

`python -m bench.fitting` rewrites every cost here, and `FAMILIAR` and `COMMON_LETTERS` whole. The classes, the ranges
and the members of `FREQUENT` are its inputs. The costs are fitted together, so no entry means much alone. No recorded
conversation was among the texts; `bench/estimate.py` checks on those.
"""

from string import ascii_lowercase, ascii_uppercase, digits

# The first byte of a character outside ASCII stands for all of it.
NON_ASCII = "".join(map(chr, range(0xC0, 0x100)))
_CONTROL = "".join(chr(code) for code in (*range(32), 127) if chr(code) not in "\t\n\r")

# Each table has a cost for every sequence of its classes, the last character's class varying fastest. Bytes that are
# in none of the classes make up one more.

# fmt: off
PAIR_CLASSES = (
    ascii_lowercase, ascii_uppercase, digits, " ", "\n\r", "\t", NON_ASCII, _CONTROL,
    ".", "_", "-=*#/", "\"'`", "([{<", ")]}>", ",;:",
)
PAIRS = (
      0,  22,  44,  21,  59,  59,   0,  94,  25,   8,  46,  30,   0,  60,  44,  36,  # lower
     24,   0,  69,   1,  97,  56,   0,  39,   0,  11,  91,  40,  58,  37,  65,  66,  # upper
     77,  51,   0,  39,  98,  57,  39,  19,  12,   7,  44,  48,   9,  31,  47,  36,  # digit
     42,   7, 100,   1,   0,  47,   0,  51,  14,   6,  33,   0,  25,   0,   0,  10,  # space
     54,   4,  66,  35,   0,  62,  62,  92,  48,  47,  22,  32,  18,  35,  76,  29,  # newline
     18,  34,  59,   0,  36,   8,  60,  46,  46,  84, 102,  88,  52,  61,  64,  52,  # tab
      0,  62,  51,   0,  28,  46,   0,  21,   0,   0,  52,  76,  15,  66,   0,  15,  # non-ASCII
     25,  41,  16,  48,  21,  45,  24, 184,  75,  49,  61,  84, 131,  65,  59,  58,  # control
     13,   0,  28,  23,   0,  76,  52,  69,   1,  75,  68,   0,   0, 111,  55, 103,  # dot
     24,   6,  60,  32,  78,  33,  97,  55,  55,   1,  74,  53,  12,  73,  39,  99,  # underscore
      1,  13,  20,   3,   1,  41,  52,  60,  37, 137,   0,   0,  30,  26, 133,  40,  # ruler
     44,   9,   1,   3,   0,  48,   0,  58,  35, 109, 147,  41,  89,  17,   7, 130,  # quote
      0,  47,  31,   0,   2,  39,  46,  23, 103,  38,  20,  27,  96,  14,  66,  89,  # opening
     31,  36,  27,   5,  36,  31,   9,  68,  18,  80,  98,  31,  14,  32,   8,  71,  # closing
     28,  11,  20,   1,   3,  22,  57,  54,  65,  59,  45,  15,  43, 178,  56,  29,  # separator
     20,  54,  38,   3,  21,  45,  51,  57, 114,  86,  79,   8,  20, 121, 116,  38,  # other
)

# What the same pairs cost in unfamiliar text, where they are all that is counted.
UNFAMILIAR_PAIRS = (
     60,  63,  90,  53, 106,  65,  55,  68,  55,  52,  74,  69,  62,  85,  73,  99,  # lower
     75,  67,  91,  47, 106,  60,  60,  68,  71,  59,  81,  78,  76,  85,  72,  97,  # upper
     99,  93,   3, 111, 107, 106,  67,  69,  85,  76,  96,  80,  79,  93, 105,  96,  # digit
     52,  58, 114,  18,  25,  61,  70,  70,  59,  62,  39,  51,  57,  63,  64,  57,  # space
    103, 104, 105,  49,  16,  48,  69,  70,  60,  67,  74,  56,  51,  52,  72,  60,  # newline
     65,  59, 106,  45,  63,  15,  70,  70,  70,  71,  71,  71,  72,  72, 113,  77,  # tab
     55,  60,  67,  70,  69,  70,  26,  60,  70,  70,  68,  69,  68,  69,  69,  66,  # non-ASCII
     68,  68,  69,  70,  70,  70,  60,  68,  70,  70,  70,  70,  70,  70,  70,  69,  # control
     50,  71,  86,  60,  62,  70,  70,  70,  63,  53,  68,  66,  65,  52,  91,  73,  # dot
     53,  59,  76,  62,  67,  70,  70,  70,  68,  63,  66,  78,  65,  59,  65,  61,  # underscore
     63,  83, 106,  38,  72,  71,  68,  70,  56,  65,  51, 102,  69,  69,  69,  64,  # ruler
     72,  79,  80,  47,  57,  71,  69,  70,  68,  66,  74,  85,  89,  59,  46, 112,  # quote
     63,  76,  81,  53,  52,  72,  69,  70,  65,  68,  84,  64,  70,  49,  88,  79,  # opening
     84,  85,  93,  64,  53,  73,  69,  70,  49,  59,  59,  75,  57,  49,  67,  81,  # closing
     66,  69, 106,  74,  75, 114,  69,  70,  86,  65,  46,  61,  65,  62,  69,  88,  # separator
    100,  95,  94,  55,  60,  77,  66,  69,  78,  84,  94,  69,  87,  99,  53,  81,  # other
)

TRIPLE_CLASSES = (ascii_lowercase + NON_ASCII, ascii_uppercase, digits, " \t", "\n\r")
TRIPLES = (
      0,   1,  14,   0,   0,   0,   0,   0,   1,  12,   1,  60,  18,   0,   4,  33,  19,  51,  # lower
      0,  16,  27,  53,  30,  12,  60, 150,  46,  32,   0,  69,  33,  25,  56,  55,  25,   0,
      3,   0,   0,  18,   0,  72,  11,  17,  18,   0,  12,   0,   0,   3,  22,   0,  23,  37,  # upper
     25,   0,  40,  46,  24,  58,   0,  44,  20,   3,   0,  85,  11,   0,  41,  35,  10,  17,
      3,  20,  50,   0,  44,  17,  26,   0,  38,  51,   0,  57,  13,  11,   0,  16,  34,  41,  # digit
     33,  37,  19,  20,   0,  24,  23,   0,   0,  69,  49,  54,  50,   7,  68,  54,  34,  27,
      0,  59,  21,   0,   9,  39,   0,   0,  12,   3,  34,  65,  33,   0,  41,   6,  43,  31,  # blank
     52,  90,  74,   0,   0,  82,   0,   0,  12,  16,   0,  75,  92,  83,  28,  35,   0,   0,
      0,   2,  21,  55,  19,  45,  32,   0,   0,  28,  48,  24,  14,   0,   7,  33,  16,   0,  # newline
     15,  27,   0,  25,  53,  11,  58,   0,  39,   0,  44,  63,   0,  24,  34,  54,   0,   0,
     13,  37,   9,  11,  49,  22,   8,  25,  27,  16,  14,  60,  41,  66,  49,  22,   0,  94,  # other
     18,   7,  42,  48,  75,  44,  10,  67,   6,   6,   0,  53,  45,  28,  15,  28,   0,   6,
)

# Letters that seldom meet in a word are what tells base64, hashes and rare names from prose.
LETTER_CLASSES = (
    "aA", "eE", "iI", "oO", "uyUY", "tT", "nN", "sS", "rR", "lL", "cdCD", "hgHG", "mpbfMPBF", "kvwKVW", "jqxzJQXZ",
)
LETTER_PAIRS = (
     35, 197,  17, 122,   1,   1,  24,  13,   1,   0,   3,  16,   1,  27,  62,  41,  # a
     19,  31,  53,  52,  26,  15,  16,   0,   1,  13,   0,  19,   8,  33,   0,  11,  # e
     35,   4,  25,   0, 183,   9,   0,  17,  28,   9,   6,   0,   0,  19,  21,  55,  # i
      7,  42,  47,  11,   2,  10,   0,  20,   0,  14,  11,   3,   0,   8,   3,  27,  # o
     11,   0,   3,  17, 108,   0,  19,   7,   0,   0,  27,  52,   8, 106, 169,   2,  # uy
      7,   0,   0,   2,   8,  36,  37,  16,   0,  32,  49,   5,   2,  30,  87,   4,  # t
     23,   0,  17,  17,  10,   0,  47,   0,  48,  24,   2,   0,   0,   1, 106,   6,  # n
     28,   0,   2,   2,   0,  20,  40,  20,   3,   8,  21,  15,  19,  65, 112,   0,  # s
      7,   3,   5,   0,  10,   0,   0,  16,  31,  12,  22,   5,  22,   9, 204,  12,  # r
     16,   0,   9,  10,   0,  20,  43,  12,  67,  12,   7,  78,   8,  76, 116,  13,  # l
     15,   0,   0,   3,   0,   0,  83,  13,   6,   6,  35,   0,  47,   0, 125,   5,  # cd
     14,   1,   4,   0,  20,   0,  51,  33,   6,  18, 250,  65,  58,  17, 100,   4,  # hg
      9,   0,  13,   9,  29,  14,  91,  16,   7,   0,  56,  45,  40, 112,  44,  20,  # mpbf
      9,   4,   3,  15,  97, 103,   8,   6,  20,  91,  70,   0,  95,  40, 191,   7,  # kvw
      9,  11,  63,  42,   1,  32, 136,  25,  50,   0,  41, 250,  59, 174, 104,   7,  # jqxz
      0,   1,   8,  15,  11,  10,   0,   2,   6,   3,   4,   9,   0,  11,  15,   0,  # other
)
# fmt: on

# One more of a character that has been repeated many times, as the vocabulary's longest token of it gives.
REPEATS = {
    1: " ",
    2: "#*-./=_",
    4: "%+~",
    7: "\t\n!:;X",
    13: "<>?@AF^aflox",
    25: "\"$'(),BCEILMOY\\bcdehikmrsvy|",
}
OTHER_REPEAT = 50

# A character outside ASCII, by the code point at which its range starts.
RANGES = {
    0x0080: 156,  # Latin-1 signs
    0x00C0: 107,  # Latin-1 letters
    0x0100: 145,  # Latin Extended-A
    0x0180: 199,  # rarer Latin
    0x0250: 193,  # phonetic letters, combining marks
    0x0370: 39,  # Greek
    0x0400: 33,  # Cyrillic
    0x0460: 190,  # rarer Cyrillic
    0x0530: 36,  # Armenian
    0x0590: 48,  # Hebrew
    0x0600: 34,  # Arabic
    0x0670: 91,  # Arabic letters of other languages
    0x0700: 210,  # Syriac to NKo
    0x0800: 311,  # Samaritan and others
    0x0900: 41,  # Devanagari
    0x0980: 42,  # Bengali
    0x0A00: 64,  # Gurmukhi
    0x0A80: 44,  # Gujarati
    0x0B00: 148,  # Oriya
    0x0B80: 40,  # Tamil to Malayalam
    0x0D80: 60,  # Sinhala
    0x0E00: 40,  # Thai
    0x0E80: 199,  # Lao, Tibetan
    0x1000: 56,  # Myanmar
    0x10A0: 36,  # Georgian
    0x1100: 305,  # Jamo
    0x1200: 279,  # Ethiopic
    0x1380: 305,  # Cherokee and others
    0x1780: 33,  # Khmer
    0x1800: 311,  # Mongolian and others
    0x1E00: 210,  # Latin letters with dots and lines
    0x1EA0: 28,  # Vietnamese
    0x1F00: 231,  # polytonic Greek
    0x2000: 207,  # punctuation, arrows, mathematics
    0x2300: 271,  # technical signs
    0x2500: 231,  # boxes, shapes, dingbats
    0x27C0: 308,  # mathematics, Braille
    0x3000: 194,  # CJK punctuation
    0x3040: 180,  # kana
    0x3100: 308,  # CJK Extension A and others
    0x4E00: 209,  # CJK ideographs
    0xA000: 311,  # Yi and others
    0xAC00: 243,  # Hangul
    0xD7B0: 305,  # private use, compatibility forms
    0xFE00: 210,  # variation selectors, Arabic forms
    0xFF00: 204,  # full-width forms
    0x10000: 400,  # historic scripts
    0x1D400: 304,  # mathematical letters
    0x1D800: 400,  # sign writing, newer scripts
    0x1F000: 309,  # flags, game pieces
    0x1F300: 239,  # older emoji
    0x1F650: 292,  # newer emoji
    0x1FB00: 400,  # the rarest ideographs, and all the rest
}

# Characters that cost far less than the rest of their range, because the vocabulary has tokens for them.
FREQUENT = (
    (16, "─━═█"),
    (
        91,
        "\u00a0§©«®°±·»×–—‘’“”„•…€™←↑→↓⇒−≈≤≥│├■□▲▶►▼○●★✅✓✔✨❤⭐、。「」『』【】《》！（），：；？\ufe0f\ufffd",
    ),
    (
        65,
        "가각간갈감갑값강같개객거건검것게겠격견결경계고공과관광교구국권규그근글금급기긴길까께꾸끝나난날남납내너널넘네"
        "년노높누뉴느는늘능니닌님다단달담당대더던데도독돌동되된될됨됩두뒤드든들등디딩따때떤또라람래랜램랫량러럭런럼렇"
        "레렉려력련렬령로록롤롯료루룹류르른를름리릭린림립링마막만많말맞매머먼메며면명몇모목못무문물므미민밀및바반받발"
        "방배백버번벌범법베벤변별보복본볼부분불붙뷰브블비빈빌빠사삭산살삼상새색생서석선설성세션소속송수순술스슬습승시"
        "식신실심십쓰아안않알았앞애야약양어억언얼업없었에엔여역연열였영예오온올옵와완외요용우운울움워원위유육으은을음"
        "의이인일읽임입있자작잘잠잡장재저적전절점접정제젝져졌조족존종좋주준줄중증지직진질집째쪽차참찾채책처천첫청체초"
        "최추축출충츠치친칭카칼커컨컴케코콘크큰클큼키타태택터턴테텍텔템토통트특티파판패퍼페편평포표품프플피필하학한할"
        "함합항해했행향허험헤현형호혹화확환활회효후히",
    ),
    (
        66,
        "あいうえかがきくけこさしすせそただっつてでとなにのはへまみめもょよらりるれわをんァアィイェエオカキクグケコサ"
        "ザシジスズセソタチッテデトドバパフブプポマムメモュョラリルレロンー",
    ),
    (
        79,
        "一丁七万三上下不与专且世业东两严並个中丰串临为主举久么义之乎乐九也习书买乱亂了予争事二于云互五亚些亞交产享京"
        "亮人亿什仅今介仍从仓仕他付仙代令以们仲件价任份企伊休众优会伟传伦伯伴似但位低住体何余作你使來例供依価侵便保信"
        "修俺個倍們候値倫值假偏做停健側偶偷備储傳像價優儿允元充先光克免兑党入內全兩八公六共关兴其具典养兼内円冊册再写"
        "军农冠冲决况冻准减几凤処凯凰出击函分切划列则创初删判別利别到制刷刻則削前剧剩副割創力办功加务动助努効势勒動務"
        "募勤包化北匹区医區十千升午半华协卓協单南単博占卡印危即却厅历压原去县参參又及友双反収发取受变口古句另只叫可台"
        "史右号司各合吉同名后向吗否吧含听启吹告员呢周味呼命和品哈响員哥哦哪唐售唯商問啪善喜單営嗎噜器四回因团囲围固国"
        "图圈國圖土圣在地圳场圾址均坏块坚坛垃型城域培基堂報場填境増增士声売处备変复夏外多夜够大天太夫央失头奇奖套奥女"
        "奶好如妇妈妹妻始姐姑姓委威娱婆婷媒媽嫌子字存学孩學宁它安完官定宝实実审客宣室家容宾密富察實寫寸对导対封専射将"
        "將尊尋對導小少尔尚尝尤就尺尼尾局层居届屏展属山岛川州工左巧巨差己已巴币市布师希帝带師帮帳帶常幅幕干平年并幸广"
        "庆序库应底店度座庫康延建开异弃弊式引弘张張強强归当录形彩影役径待很律後徒得從復循微徴德徽心必志忘応快念忽怀态"
        "怎思性总恐恒恢息悠您情惠想意愛感態懂應戏成我或战截戲戶户戻房所手才扑打执扩扫扱批找承技把投択护报押担拆拉拍拒"
        "拖招拟拥择括拼拿持挂指按挑捕换据捷授掉排掛採探接控推掲描提插換揭援搜摄摘摩摸撤播擊操據支收改攻放政故效敏敗教"
        "散数整數文斗料断斯新方於施旅族旗无既日旧早时昌明易星映春昨是显時晚普景智暂暗曜曲更書曾替最會月有朋服朗望期木"
        "未末本术机杀杂权杏材束条来東松板极构析林枚果架某染查査标栏树校样核根格框案档條梦检棋森植検業楽概構様槽樂標模"
        "樣横機權次欢欧欲款歌止正此步武死殊残段母每毒比毕毛毫民气気水永求汇汉江決汽沒沙没河治況法泛波注泰洞津洲活派流"
        "测济浪浮海消涉淘深混添清減渡温測港游湖湾源準滑滚满滤漂漏演漫澳激火点為烈热無焦然照熟爰爱爵父爸爽片版牌牛物特"
        "犯状狐狗狠独猜玄率王玖玩环现現球理琪環甚生產用由申电男画界留略番畫異當疆疑疗病発登發白百的皇盈益监盒盖盘盛盟"
        "監盤目直相盾省看真着知短码研破硬确碰確碼磁示社神祥票禁福离私种科秒秘积称移程税種稱稳稿究空突窗立站竞章端笑符"
        "第等答策签简算管箭箱節篮簡籍米类精系約納純級素索紧紫累細紹終組経結給統絲經続網線編縮總續红约级纪纬线练组细终"
        "绍经绑结给络绝统继续维综缓编缩缺网罗置署美群義羽習翻老考者而耗聊职联聚聲肖股育胆背能脑腹腾臣自至致與航般舰艇"
        "色节花苏若英范草荐荣获菜菲营落著葡蓝蕉薦藏藝虎虑處號蛋蛛融血行術衣补表被装補裝裸製襪西要覆見規視覧親覽觀见观"
        "规视览觉角解言訂計訊記設許証評詞詢試話詳誌認語說説読調請論講證識警護讀變讓计订认让训议讯记讲许论设访诀证评识"
        "诉诊词译试话询该详语误说请诺读课谁调谢谱象豪豹財販費貼資質贝负财责败账质购贴贵费资赌赚赛赢赤走起超越趣足跑距"
        "跟路跳踪身車転較載輯輸轉车转软载较辆辑输込辽达迅过迎运近返还这进远违连述追退送逆选透递途這通速造連週進遂遇運"
        "遍過道達違遠適遮選避邀還那邦邮部都配酒采释里重野量金錄錯録鍵鏈鐘鑫针钟钥钮钱铁铭银链销锁锋错键長长門閉開間関"
        "閱關门闭问间闻阅队防阳阶阻阿附际陆降限院除险陰陷隆階随隐隔際障雅集離零雷電需露霸青非靠面革韓韩音響頁頂項順須"
        "預頭題額願類页顶项顺须预领频题额風风飞食餐饰首香驗马验骗骤體高魔鱼鸿麟麻麼黃黄黎黑默點鼎鼠龙",
    ),
)

# The letters that make up most of the prose in each alphabet, by the start of its range.
COMMON_LETTERS = {
    0x0370: "άέήίαγδεηθικλμνοπρςστυχωό",
    0x0400: "абвгдежзийклмнопрстуцчыьяі",
    0x0530: "աբգեէըթիլխծկհղմյնշոչպջսվտրցւք",
    0x0590: "ַָֿאבגדהוזטיכלםמןנסעפצקרשתײ",
    0x0600: "،أإابةتجحخدذرسصطعفقكلمنهوي",
    0x0900: "ँंअआइएकगचछजटडणतदनपफबमयरलवशसहािीुूेैो्।",
    0x0980: "অইউএকগচছজটডণতথদধনপফবমযরলশসহািুেো্য়ৰ",
    0x0A00: "ਂਆਇਈਕਗਚਜਟਡਣਤਦਨਪਫਬਮਰਲਵਸਹ਼ਾਿੀੁੂੇੈੋੰੱ",
    0x0A80: "ંઅઆકગચછજટડણતથદનપબમયરલળવશસહાિીુૂેો્",
    0x0B80: "அஇஉகசடணதநனபமயரறலளவாிுெேைோ்ంఅకగచటడతదనపబమయరలవశసాిీుెేైొో్ಂಅಕಗಚಟಡಣತದನಪಬಮಯರಲಳವಷಸಹಾಿುೆೇೊೋ್ംഅകങചജടഡണതനപമയരറലളവസാിുെേോ്",
    0x0D80: "අකගටණතදනපබමඹයරලවශසහළ්ාැිීුෙේො",
    0x0E00: "กขคงจชดตทนบปพมยรลวสหอะัาำิีืูเแใไ่้์",
    0x1000: "ကခငစဆညတထနပဖမယရလသအာိုေဲံ့း်ျြွှ",
    0x10A0: "აბგდევთიკლმნორსტუფშცხ",
    0x1780: "កគងចជញដណតថទធនបផពភមយរលវសឡអាិីុូើេែោំ់័្។",
}

# The trigrams of ordinary text, folded: each pair of characters, with those that often follow it.
# fmt: off
FAMILIAR = {
    "  ": " abcdefghijklmnopqrstuvwxyz", " a": " abcdfgiklmnprstuvwy", " b": " aegiloruy", " c": " adehilmoprtuy",
    " d": " aeiorstuy", " e": " acdefiklmnqrstvx", " f": " adeilorsu", " g": "aceilnoprtu", " h": "aeiortu",
    " i": " cdfglmnoprst", " j": "aeosu", " k": "aehinou", " l": "aeilou", " m": "aeiosuy", " n": " aeghiopu",
    " o": " bcfilmnprstuvw", " p": "aceghilnorstuy", " q": "u", " r": " aeiou", " s": "acehiklmnoprstuwy",
    " t": "aehiloruwy", " u": "ilmnprst", " v": "aeio", " w": "aehior", " x": " ms", " y": " aeo", " z": "eiou",
    "##": "#", "'#": "/", "''": "'),.", "')": "#'()+,.", "'+": "'(+.", "',": "'", "'-": "-", "'.": "'./", "'/": "'",
    "'_": "._", "('": ".", "((": "'(", "()": "'(),.", "(*": ")", "(+": "+-", "(-": ")-", "(.": ".", "(_": "_",
    ")'": "),._", ")(": "()/", "))": "'(),.", ")*": "+", ")+": "'+", "),": "(", ").": "(.", "**": "*", "*+": "'",
    "+'": "),", "+(": "(+", "+)": "+", "++": "'()+-", "+-": ")-", "+.": "*", "+=": "=", ",(": "/", ",*": "*", ",/": "/",
    "-)": "+", "--": ")+-=", "-=": "=", ".'": "',", ".(": "/", "..": "')./", "./": "_", "._": "_", "/'": ")",
    "/)": "(.", "/*": "*", "//": "/=", "='": "#.", "=-": "-", "=/": "/", "==": "-/=", "__": "(",
    "a ": " abcdefghijklmnopqrstuvwy", "aa": "nrt", "ab": " aceilosu", "ac": " acdehikorty", "ad": " adeilmorsvy",
    "af": "eft", "ag": " aegimnorsu", "ah": " a", "ai": " lmnrst", "aj": "o", "ak": " aeist",
    "al": " acdefghiklmnoprstuwy", "am": " abeilmops", "an": " acdeghiklmnostuyz", "ao": " ", "ap": " aehilprst",
    "aq": "u", "ar": " abcdefgiklmnoqrsty", "as": " acehiknostuy", "at": " acefhikorstu", "au": " dfglst", "av": "aeio",
    "aw": " as", "ax": " il", "ay": " abels", "az": "io", "b ": " cds", "ba": "cdgilnrst", "bb": "e", "bc": "d",
    "bd": "ai", "be": " cdefghiklnrst", "bg": "c", "bi": " adglnorst", "bj": "e", "bl": "aeioy", "bm": "io", "bn": "e",
    "bo": "dlorstuvx", "br": "aeiou", "bs": " deot", "bt": "ae", "bu": "acfgilnst", "bx": "ms", "by": " t",
    "c ": " abcdefhiklmnoprstuv", "ca": " bcdlmnprstu", "cc": " eiou", "cd": "e", "ce": " adefilmnprstu",
    "ch": " aeilmnorstu", "ci": " adefimnopst", "ck": " aeiopsu", "cl": "aeiou", "cm": "dp", "co": " dlmnoprsuv",
    "cp": "u", "cr": "aeioy", "cs": " st", "ct": " aeilorsuxy", "cu": "lmrst", "cy": " c",
    "d ": " abcdefghiklmnoprstuvwy", "da": " abdehklmnprsty", "db": " ", "dc": "ao", "dd": " eilr",
    "de": " abcdefijklmnprstvx", "df": "o", "dg": "e", "di": " acdefglmnoprstuvz", "dl": "ei", "dm": "ei", "dn": "s",
    "do": " ceimnprsuw", "dp": "o", "dr": "aeo", "ds": " t", "dt": " hi", "du": " acelmnpr", "dv": "ai", "dw": "a",
    "dy": " n", "e ": " abcdefghijklmnopqrstuvwxyz", "ea": " cdklmnrstuv", "eb": " aeirsuy", "ec": " acehiklortu",
    "ed": " abdeilopstu", "ee": " cdfklmnprstx", "ef": " aefilorstu", "eg": "aeilmoru", "eh": "ael",
    "ei": " cdglmnrstv", "ej": "es", "ek": " eilst", "el": " adefilopstuy", "em": " abeiopstu",
    "en": " acdeghiklmnorstuvz", "eo": " fnpru", "ep": " aelorst", "eq": "u", "er": " abcdefghiklmnoprstuvwyz",
    "es": " acehikmnopqstuy", "et": " acefhilmnoprstuwyz", "eu": "enrst", "ev": "aeio", "ew": " aeilr", "ex": " aceipt",
    "ey": " aeisw", "ez": " e", "f ": " abcdefghiklmnoprstuvwy", "fa": "cilmrsu", "fd": " e", "fe": " achnrt",
    "ff": " aefis", "fi": "cegklnrtx", "fl": "aeiou", "fn": "d", "fo": " ilnoru", "fr": "aeio", "fs": " e", "ft": " ew",
    "fu": "lnrst", "fy": " ", "g ": " abcdefghiklmnoprstuvw", "ga": " bcilmnrt", "gc": "co", "ge": " bcdefglmnrstvwx",
    "gg": "aeir", "gh": " et", "gi": " abcdfnostv", "gl": "eio", "gm": "ae", "gn": " aeiou", "go": " nortv", "gp": "r",
    "gr": "aeiou", "gs": " t", "gt": " hk", "gu": "aeilmnpr", "h ": " abcdefghiklmnoprstuvw", "ha": " bcdilmnprstvy",
    "he": " acdeilmnorstxy", "hi": " acdefglnprstv", "hl": "ei", "hm": "e", "hn": "i", "ho": " dlmnoprstuw",
    "hr": "eio", "hs": " ", "ht": " emst", "hu": "bmn", "i ": " abcdefghiklmnoprstuvy", "ia": " bdglmnrst",
    "ib": " ceilrux", "ic": " aehiklorstuy", "id": " adeiostux", "ie": " dlnrstuvw", "if": " definty",
    "ig": " aeghinou", "ik": " aeit", "il": " adeilmostuy", "im": " abegimopu", "in": " acdefghiklnopstuv",
    "io": " nrstu", "ip": " aeilopst", "iq": "u", "ir": " acdeilmost", "is": " acehikmnopstu", "it": " acehilmnorstuy",
    "iu": "ms", "iv": " aeio", "ix": " e", "iy": "o", "iz": " aei", "ja": "nv", "je": "ckt", "jo": "bir", "js": " o",
    "ju": "s", "k ": " abcdefghiklmoprstuvw", "ka": " glnrst", "ke": " defilnrsty", "kh": "i", "ki": " lnp", "kl": "ae",
    "kn": "o", "ko": "dmnpu", "kp": "o", "ks": " eipt", "kt": " eiou", "ku": "lnpr", "kw": "a",
    "l ": " abcdefghiklmnoprstuvw", "la": " bcdghikmnprstuvyz", "lb": "a", "lc": "ho", "ld": " aeis",
    "le": " abcdefghiklmnprstuvxyz", "lf": " ", "lg": "eor", "lh": "ao", "li": " abcdefghkmnoqrstvz",
    "ll": " abeiopsvy", "lm": "ae", "lo": " abcgknoprstuw", "lp": " aehr", "lr": "e", "ls": " eopt", "lt": " aeioprst",
    "lu": " adegikmnrst", "lv": "em", "lw": "a", "lx": " ", "ly": " ips", "m ": " abcdefghiklmnoprstuvw",
    "ma": " acdgijklnprstxyz", "mb": "adeiloru", "mc": "o", "md": " ", "me": " acdelmnorst", "mg": " ",
    "mi": " cdeglmnstz", "mj": "s", "ml": " eis", "mm": "aeiou", "mo": " dnrstuvz", "mp": " aefilorstuy", "ms": " gt",
    "mt": " a", "mu": "lmnst", "n ": " abcdefghijklmnopqrstuvwxyz", "na": " abcdgiklmnprstv", "nb": "e",
    "nc": " aehilortuy", "nd": " aeilopstu", "ne": " acdegiklmnorstvwx", "nf": "eiloru", "ng": " aeghiklorstu",
    "nh": " ae", "ni": " cdeflmnoqrstvxz", "nj": "a", "nk": " ens", "nl": "aeioy", "nm": "ae", "nn": " aeiotu",
    "no": " cdmnprstuw", "np": "amru", "nr": "e", "ns": " acefilopstuy", "nt": " acefhiloprstuy", "nu": " aelmnrstx",
    "nv": "aeio", "ny": " a", "nz": "aei", "o ": " abcdefghiklmnopqrstuvw", "oa": "dt", "ob": " aeijlst",
    "oc": " acehikostu", "od": " aeiosuy", "oe": "rs", "of": " fit", "og": " eginors", "oi": " dnt", "oj": "e",
    "ok": " aeisu", "ol": " adegilostuv", "om": " abeimopsu", "on": " acdefgijlmnoprstuv", "oo": " dklprst",
    "op": " aceilmoprsty", "or": " acdegiklmnoprstwy", "os": " eiosty", "ot": " aehiorsty", "ou": " bcdglnprst",
    "ov": "aei", "ow": " eins", "ox": "y", "oz": "i", "p ": " abcdefhilmnoprstvw", "pa": " cdgiklnqrsty", "pc": " io",
    "pd": "ax", "pe": " acdelmnorst", "pf": "u", "pg": " r", "ph": "aei", "pi": " acdelnprs", "pk": "g", "pl": "aeiouy",
    "pm": " e", "pn": "g", "po": " ilnoprstuw", "pp": "aeilor", "pr": " aeiou", "ps": " ehit", "pt": " aehiorsy",
    "pu": " belnrst", "py": " rt", "ql": " ", "qu": "aeio", "qw": "e", "r ": " abcdefghiklmnopqrstuvwxyz",
    "ra": " bcdfgiklmnprstvwy", "rb": "aeio", "rc": " aehio", "rd": " aeist", "re": " abcdefgijklmnpqrstuvw",
    "rf": "alo", "rg": " aeiosu", "rh": "a", "ri": " abcdefglmnoprstvz", "rk": " aeis", "rl": " aeioy", "rm": " aeis",
    "rn": " aeios", "ro": " bcdfgjklmnoprstuvwx", "rp": "aor", "rq": "u", "rr": " aeiouy", "rs": " acehiot",
    "rt": " acehiorsuy", "ru": "ceiklmnpst", "rv": "aei", "rw": "aei", "ry": " ip", "s ": " abcdefghijklmnopqrstuvwyz",
    "sa": " bcdfgilmnrtuvy", "sc": "aehiloru", "sd": "e", "se": " abcdefgiklmnpqrstuv", "sf": "ou", "sg": "e",
    "sh": " aeio", "si": " bcdefgklmnostvxz", "sk": " eit", "sl": " aeiotuy", "sm": " aio", "sn": "a",
    "so": " bcflmnpru", "sp": "adelor", "sq": "lu", "sr": "ce", "ss": " aefiklmotuw", "st": " acdegimnoprstuy",
    "su": "abcefilmnprs", "sw": "io", "sy": "amns", "t ": " abcdefghijklmnopqrstuvwxyz", "ta": " abcdgiklmnprstux",
    "tb": "o", "tc": "hlo", "td": " eio", "te": " acdegiklmnoprstuvwx", "tf": "io", "tg": "er", "th": " aeimorsu",
    "ti": " abcdefgklmnoprstv", "tk": "a", "tl": "aeiosy", "tm": "aelop", "tn": "ae", "to": " cdefgiklmnoprstu",
    "tp": " arstu", "tr": " aeilouy", "ts": " ceit", "tt": "aeilopruy", "tu": " aknprst", "tv": "a", "tw": "aeio",
    "tx": " t", "ty": " lp", "tz": "e", "u ": " abcdefghiklmnoprstuvw", "ua": " glnrt", "ub": " adjlmnstu",
    "uc": "cehikt", "ud": "aefio", "ue": " deilnrstu", "uf": " f", "ug": " aghis", "ui": " deklnrstv", "uk": " a",
    "ul": " adeilot", "um": " abemnpsu", "un": " abcdegiklnrstu", "uo": "t", "up": " degilopst", "ur": " acdeilnprstu",
    "us": " acehilopstu", "ut": " aefhiopstu", "ux": " ", "v ": " c", "va": " ilnrst", "ve": " acdilnrsy",
    "vi": "acdegnors", "vm": " ", "vo": " ceiklnors", "vp": "c", "vr": "a", "w ": " abcdefimnoprstw", "wa": "ailnrsty",
    "we": " bdeilnrsv", "wh": "aeio", "wi": "dlnrst", "wn": " el", "wo": " ru", "wr": "aio", "ws": " e", "ww": "w",
    "x ": " acdefiost", "xa": "cm", "xc": "el", "xe": "cdms", "xi": "mnst", "xl": "e", "xm": "l", "xp": "aeilor",
    "xr": "e", "xs": "l", "xt": " eort", "xx": "x", "y ": " abcdefghiklmnoprstuvw", "ya": " lmnprsz", "yc": "lo",
    "ye": "nrt", "yg": "r", "yi": "dn", "yl": "ei", "ym": "b", "yn": "act", "yo": "ru", "yp": "aeirt", "yr": "i",
    "ys": " eit", "yt": "eh", "yw": "o", "z ": " ", "za": " rt", "ze": " dilnrs", "zi": "lnop", "zl": "i", "zo": "n",
    "zu": " ", "zz": "a",
}
# fmt: on
