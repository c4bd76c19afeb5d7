//! Tells English from other languages, and reads the plainest lookups in a few of them.

use super::{
    lexicon::Tag::*,
    words::{Sentence, Word},
};

pub(super) fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Whether `sentence` is in a language that the classifier cannot read, or spelt to look like one.
pub(super) fn is_unreadable(sentence: &Sentence, is_opening: bool) -> bool {
    let prose = || {
        let is_prose = |word: &&Word| {
            !word.is_any(&[Literal, Pause])
                && word.text.chars().all(|c| c.is_alphabetic() && !is_cjk(c))
        };
        sentence.words.iter().filter(is_prose)
    };
    let total = prose().count();
    let foreign = prose().filter(|word| word.is(Foreign) || !word.text.is_ascii()).count();
    let english = prose().filter(|word| word.is_known() && !word.is(Foreign)).count();
    let is_list = sentence.listed || sentence.words.iter().any(|word| word.is(Pause));
    let mixes_scripts = |word: &Word| {
        word.text.contains(|c: char| c.is_ascii_alphabetic())
            && word.text.contains(|c| c > '\u{36f}' && c < '\u{530}' || c > '\u{ff00}')
    };
    let silent = english == 0
        && !sentence.text.contains(is_cjk)
        && total >= if is_opening || !is_list { 4 } else { 12 };
    silent
        || foreign > 0 && foreign >= english
        || foreign >= 3 && foreign * 4 >= total
        || prose().any(mixes_scripts)
}

/// Lookup verbs of Spanish, Portuguese, French, Italian and German.
const EUROPEAN_LOOKUPS: &str = "obtiene obtener obtén lista listar busca buscar consulta consultar \
    muestra mostrar devuelve recupera recuperar retorna obtém obter pesquisa mostra exibe calcula \
    récupère récupérer liste lister affiche afficher recherche rechercher retourne obtenir calcule \
    restituisce elenca cerca ottieni liefert listet zeigt sucht berechnet";
/// Their words that could bring in a second action.
const EUROPEAN_JOINERS: &str = "y e o u ou et ed und oder puis luego depois poi dann pero mas \
    mais ma aber que qui che con com avec mit tras après após dopo nach antes avant prima vor \
    para pour per um zum zur en al ao si se wenn nuevo nueva novo nova nouveau nouvelle nuovo \
    neue neuen neues";

/// Whether a whole description is one short clause, in one of those languages, that looks up.
pub(super) fn is_bare_european_lookup(sentences: &[Sentence]) -> bool {
    let [Sentence { words, .. }] = sentences else { return false };
    let may_add_action = |word: &Word| {
        let is_gerund = word.text.ends_with("ndo") || word.text.ends_with("ant");
        is_gerund
            || word.among(EUROPEAN_JOINERS)
            || word.is(Pause) && !word.among("( )")
            || word.is_hard_effect() && !word.is(Nouny)
    };
    words[0].among(EUROPEAN_LOOKUPS) && !words.iter().any(may_add_action)
}

const LOOKUPS: &str = "查询 查詢 获取 獲取 搜索 搜尋 检索 檢索 查找 查看 列出 读取 讀取 返回 显示 顯示 \
    计算 計算 分析 检查 檢查 统计 統計 列举 解析 识别 識別 推荐 推薦 规划 規劃 比较 比較 验证 驗證 查出 展示 \
    翻译 翻譯 预测 預測 确定 判断 获得 提取 取得 検索 表示 一覧 参照 照会 返し 返す 確認 調べ \
    조회 검색 가져 반환 확인 계산 분석 목록";

const EFFECTS: &str = "创建 創建 建立 新建 新增 添加 增加 删除 刪除 移除 清除 清空 清理 修改 更改 变更 變更 \
    更新 编辑 編輯 写入 寫入 写到 保存 儲存 存储 存入 发送 發送 傳送 发布 發布 發佈 发起 发出 发给 推送 提交 \
    上传 上傳 下载 下載 导入 匯入 导出 匯出 设置 設置 設定 设为 置为 改为 执行 執行 运行 運行 启动 啟動 停止 \
    重启 重啟 关闭 關閉 开启 開啟 打开 启用 啟用 禁用 停用 安装 安裝 卸载 部署 下单 下單 预约 預約 预订 預訂 \
    购买 購買 支付 付款 扣除 扣款 扣费 扣减 转账 轉帳 退款 充值 取消 撤销 撤銷 撤回 标记 標記 已读 已讀 通知 \
    插入 替换 替換 覆盖 覆蓋 移动到 移動到 移至 移到 复制 複製 重命名 重置 同步 登录 登入 登出 注销 注册 註冊 绑定 \
    綁定 锁定 鎖定 解锁 分配 指派 派单 邀请 邀請 点赞 点击 點擊 回复 回覆 转发 轉發 订阅 訂閱 归档 歸檔 销毁 \
    作废 失效 领取 签到 审批 批准 触发 觸發 切换 切換 合并 恢复 恢復 生成 续费 续期 释放 占用 消耗 加入 \
    作成 削除 変更 追加 登録 送信 投稿 書き込 書込 実行 起動 既読 予約 注文 購入 支払 消去 上書 移動 発行 \
    解除 承認 破棄 初期化 無効 有効化 記録 付与 課金 アップロード ダウンロード インストール リセット \
    キャンセル ログイン ログアウト クリア ロック \
    생성 삭제 수정 변경 추가 등록 전송 발송 저장 실행 업데이트 업로드 다운로드 설정 취소 예약 주문 결제 \
    구매 이동 제거 초기화 읽음 알림 작성 게시 승인 차감 처리 보냅 보내";

/// After these, an effect word names a thing or a past event: 创建时间 is "creation time".
const NOUN_ENDINGS: &str = "时间 時間 日期 日時 日 者 人 的 状态 狀態 记录 記錄 历史 歷史 列表 信息 量 数 次数 \
    方式 了 された 済み 履歴 일 된 자 내역";
const NEGATIONS: &str = "不 不会 不會 未 已 无需";

/// These join a second action to the first, so a lookup has to follow them.
const JOINERS: &str = "并 並 然后 然後 随后 隨後 同时 同時 自动 自動 顺便 之后 后会 将被 会被 してから した後 \
    されます なります 하고 후에 됩니다";

const VERB_ENDINGS: &str = "ます する 니다 한다";
/// Verbs of a sentence about usage: "can", "specify", "provide".
const STATES: &str = "でき 指定 使用 含み 提供 있습 제공 사용 입니";

/// What the Chinese, Japanese or Korean in a text says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Gist {
    Lookup(&'static str),
    Effect(&'static str),
    Unknown,
}

pub(super) fn gist(text: &str) -> Gist {
    let names_thing = |at: usize, word: &str| {
        NOUN_ENDINGS.split_whitespace().any(|ending| text[at + word.len()..].starts_with(ending))
            || NEGATIONS.split_whitespace().any(|negation| text[..at].ends_with(negation))
    };
    let looks_up_next = |at: usize| {
        let starts = text[at..].char_indices().take(5).map(|(offset, _)| &text[at + offset..]);
        starts.into_iter().any(|rest| LOOKUPS.split_whitespace().any(|word| rest.starts_with(word)))
    };
    let effect = (EFFECTS.split_whitespace())
        .find(|word| text.match_indices(word).any(|(at, _)| !names_thing(at, word)));
    let joiner = || {
        let mut joiners = JOINERS.split_whitespace();
        joiners.find(|word| text.match_indices(word).any(|(at, _)| !looks_up_next(at)))
    };
    // Japanese and Korean put the verb last, so each clause has to end in a lookup.
    let is_verb_last = text.contains(|c| matches!(c, 'ぁ'..='ん' | '가'..='힣'));
    let other_verb = || {
        let mut endings = VERB_ENDINGS.split_whitespace().filter(|_| is_verb_last);
        endings.find(|ending| {
            text.match_indices(ending).any(|(at, _)| {
                let from = text[..at].char_indices().nth_back(3).map_or(0, |(from, _)| from);
                let clause_end = &text[from..at + ending.len()];
                !LOOKUPS
                    .split_whitespace()
                    .chain(STATES.split_whitespace())
                    .any(|word| clause_end.contains(word))
            })
        })
    };
    match effect.or_else(joiner).or_else(other_verb) {
        Some(word) => Gist::Effect(word),
        None => (LOOKUPS.split_whitespace().find(|word| text.contains(word)))
            .map_or(Gist::Unknown, Gist::Lookup),
    }
}
